import { once } from 'node:events';
import { createServer, type AddressInfo, type Socket } from 'node:net';
import { lastValueFrom } from 'rxjs';
import { ack, spout, stateful, Topology } from 'rxstorm';
import { kafkaDeadLetters, kafkaSink, kafkaSpout } from 'rxstorm/kafka';
import { describe, expect, it, onTestFinished } from 'vitest';
import { toRecords } from '../../../lib/connectors/kafka/dead-letters.ts';
import { messageDecoder } from '../../../lib/connectors/kafka/message.ts';
import { parseBrokers } from '../../../lib/connectors/kafka/options.ts';
import { recordMaker, writeOnce } from '../../../lib/connectors/kafka/sink.ts';

/** The address of a server that is no broker. Without `serve`, it has stopped listening. */
async function impostor(serve?: (socket: Socket) => void) {
  const server = createServer((socket) => serve?.(socket.on('error', () => undefined).resume()));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address() as AddressInfo;
  if (serve) onTestFinished(() => void server.close());
  else await once(server.close(), 'close');
  return `127.0.0.1:${port}`;
}

const QUICK = { startTimeout: 100, connectTimeout: 300 };
const reading = (brokers: string) => kafkaSpout({ brokers, topics: ['t'], groupId: 'g', ...QUICK });

describe('options', () => {
  const good = { brokers: 'localhost:9092', topics: ['t'], groupId: 'g' };
  it.each([
    [{ brokers: undefined }, /brokers must be one or more addresses/],
    [{ brokers: [] }, /brokers must be/],
    [{ brokers: 'kafka://localhost:9092' }, /brokers must be .* not "kafka:/],
    [{ brokers: 'localhost:99999' }, /brokers must be/],
    [{ topics: 't' }, /topics must be a list/],
    [{ topics: ['my topic'] }, /topics must be a list/],
    [{ groupId: undefined }, /groupId must be/],
    [{ from: new Date(NaN) }, /from must be/],
    [{ decode: 'avro' }, /decode must be "json", "text", "bytes" or a function/],
    [{ sessionTimeout: 2 ** 31 }, /sessionTimeout must be/],
    [{ sasl: { mechanism: 'scram', password: 'x' } }, /sasl.mechanism must be .* not "scram"\.$/],
    [{ sasl: { mechanism: 'PLAIN', username: 5 } }, /sasl.username must be .* not 5\.$/],
    [{ topic: 't' }, /no option "topic"/],
  ])('refuses %o', (change, message) => {
    expect(() => kafkaSpout({ ...good, ...change } as never)).toThrow(message);
  });

  it('needs a topic to write to', () => {
    expect(() => kafkaSink({ brokers: 'b' } as never)).toThrow(/kafkaSink: topic must be/);
    expect(() => kafkaDeadLetters({ brokers: 'b' } as never)).toThrow(/topic must be/);
  });

  it('reads addresses as people write them', () => {
    expect(parseBrokers('a:1, b,[::1]:2')).toEqual([
      { host: 'a', port: 1 },
      { host: 'b', port: 9092 },
      { host: '::1', port: 2 },
    ]);
  });
});

describe('without a broker', () => {
  it.each([
    ['nothing listens', undefined, /ECONNREFUSED/],
    ['the server is silent', () => undefined, /not answer as a Kafka broker/],
    ['the server hangs up', (socket: Socket) => socket.destroy(), /127\.0\.0\.1/],
    [
      'it is a web server',
      (socket: Socket) => socket.end('HTTP/1.1 400 Bad Request\r\n\r\n'),
      /not answer as a Kafka broker/,
    ],
  ])('the spout says so when %s', async (_, serve, reason) => {
    const brokers = await impostor(serve);
    const error = await lastValueFrom(spout(reading(brokers)).pipe(ack())).catch((e) => e);
    expect(error.code).toBe('KAFKA_UNREACHABLE');
    expect(error.message).toContain(`Kafka at ${brokers}`);
    expect(error.message).toMatch(reason);
  });

  it('the sink ends the run, and acks nothing', async () => {
    const acked: unknown[] = [];
    const sink = kafkaSink({ brokers: await impostor(), topic: 't', ...QUICK });
    const done = lastValueFrom(spout([1], { onAck: (n) => acked.push(n) }).pipe(sink, ack()));
    await expect(done).rejects.toMatchObject({ code: 'KAFKA_UNREACHABLE' });
    expect(acked).toEqual([]);
  });

  it('state that a crash would lose is refused, in a pipe and in a topology', async () => {
    const count = stateful({ initial: 0, update: (n: number) => n + 1 });
    const source = reading(await impostor());
    await expect(lastValueFrom(spout(source).pipe(count, ack()))).rejects.toMatchObject({
      code: 'VOLATILE_STATE',
    });
    const topology = new Topology('t');
    topology.bolt('count', topology.spout('in', source).globalGrouping(), count);
    await expect(topology.run().done).rejects.toMatchObject({ code: 'VOLATILE_STATE' });
  });
});

describe('records for the sink', () => {
  it('has the key, value, headers and time that the options pick', () => {
    const toRecord = recordMaker<{ id: string }, unknown>('save', {
      key: ({ id }) => id,
      headers: () => ({ a: 'b', none: null, absent: undefined }),
      timestamp: () => new Date(5),
    });
    expect(toRecord({ id: 'é' })).toEqual({
      key: Buffer.from('é'),
      value: Buffer.from('{"id":"é"}'),
      headers: new Map([
        [Buffer.from('a'), Buffer.from('b')],
        [Buffer.from('none'), null],
      ]),
      timestamp: 5,
    });
  });

  it.each([
    [{ key: () => 7 }, /the key must be a string or bytes, not 7/],
    [{ value: () => undefined }, /the value is undefined/],
    [{ encode: 'text' }, /the value must be a string or bytes/],
    [{ timestamp: () => NaN }, /the timestamp must be/],
    [{ headers: () => ({ n: 1 }) }, /header "n" must be/],
  ])('refuses what %o gives', (options, message) => {
    expect(() => recordMaker('save', options as never)({})).toThrow(message);
  });

  it('writes nothing twice when a refused batch comes back in parts', async () => {
    const topic: string[] = [];
    const write = writeOnce(
      recordMaker<string, string>('save', { encode: 'text' }),
      async (records) => {
        for (const record of records) {
          if (String(record.value) === 'bad') throw new Error('refused');
          topic.push(String(record.value));
          record.written = true;
        }
      },
    );
    await expect(write(['a', 'a', 'bad', 'a'])).rejects.toThrow('refused');
    await expect(write(['a', 'a', 'bad'])).rejects.toThrow('refused');
    await write(['a', 'a']);
    expect(topic).toEqual(['a', 'a']);
    await write(['a']);
    expect(topic).toEqual(['a', 'a', 'a']);
  });
});

describe('records for dead letters', () => {
  const letter = { value: undefined, input: { sum: 1 }, bolt: 'b', error: 'no', attempts: 4 };
  it.each([
    ['json', '"hello"'],
    ['json', '"12"'],
    ['json', 'null'],
    ['json', '{"a":[1]}'],
    ['json', '{"a":[1e999,-1e999,-0,1e+18,9223372036854775807,0.5],"__proto__":{"b":"é"}}'],
    ['json', null],
    ['text', 'null'],
    ['bytes', 'abc'],
    [(bytes: Buffer) => ({ size: bytes.length }), 'abc'],
  ] as const)('keeps what %s read from %s', (format, text) => {
    const bytes = text === null ? null : Buffer.from(text);
    const record = { offset: 0, timestamp: 0, key: bytes, value: bytes, headers: [] };
    const decode = messageDecoder('in', { decode: format, decodeKey: format });
    const [{ key, value }] = toRecords({
      ...letter,
      values: [decode({ topic: 't', index: 0 }, record)],
    });
    expect([key ?? null, value ?? null]).toEqual([bytes, bytes]);
  });

  it('has one for each root, or for the input if there is none', () => {
    const valuesOf = (values: unknown[]) =>
      toRecords({ ...letter, values }).map(({ value }) => String(value));
    expect(valuesOf(['x', 2])).toEqual(['"x"', '2']);
    expect(valuesOf([])).toEqual(['{"sum":1}']);
  });
});
