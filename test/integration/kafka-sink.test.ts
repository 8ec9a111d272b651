import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import zlib from 'node:zlib';
import { concat, interval, lastValueFrom, Subject, takeWhile, tap, toArray } from 'rxjs';
import { ack, execute, replay, spout, Topology } from 'rxstorm';
import { kafkaDeadLetters, kafkaSink, kafkaSpout } from 'rxstorm/kafka';
import { afterAll, beforeAll, describe, expect, it, onTestFinished, vi } from 'vitest';
import { Connections } from '../../lib/connectors/kafka/connections.ts';
import { startBroker } from '../../scripts/kafka/broker.mjs';
import { addScramUser, LOGIN_PROPERTIES, tokenFor } from '../connectors/kafka/logins.ts';
import {
  connectTo,
  eventually,
  numbers,
  range,
  recordingLogger,
  unique,
  type Helper,
} from '../connectors/kafka/support.ts';

const dir = mkdtempSync(join(tmpdir(), 'rxstorm-keys-'));
let broker;
let brokers: string;
let kafka: Helper;
let ca: string;

beforeAll(async () => {
  const keystore = join(dir, 'broker.p12');
  const keytool = (command: string) =>
    execFileSync(
      'keytool',
      [...command.split(' '), '-keystore', keystore, '-storepass', 'secret'],
      { encoding: 'utf8', stdio: 'pipe' },
    );
  keytool('-genkeypair -keyalg EC -dname CN=broker -ext san=ip:127.0.0.1');
  ca = keytool('-exportcert -rfc');
  broker = await startBroker({
    listeners: ['SASL_SSL'],
    properties: {
      'ssl.keystore.location': keystore,
      'ssl.keystore.password': 'secret',
      ...LOGIN_PROPERTIES,
    },
  });
  kafka = await connectTo((brokers = broker.address));
  await addScramUser(brokers);
});
afterAll(async () => {
  await kafka?.close();
  await broker?.stop();
  rmSync(dir, { recursive: true });
});

const write = (values, options, replayOptions = {}) =>
  lastValueFrom(
    spout(values).pipe(replay(replayOptions), kafkaSink({ brokers, ...options }), ack(), toArray()),
  );

const numbersIn = async (topic: string) =>
  (await kafka.readAll(topic)).map(({ value }) => Number(value));

describe('the sink', () => {
  it("writes what another client reads, to the partitions that Java's producer picks", async () => {
    const topic = await kafka.createTopic(12);
    const time = Date.now() - 1000;
    await write(
      [
        { id: '100:48069', n: 1 },
        { id: 'a', n: null },
      ],
      {
        topic,
        key: ({ id }) => id,
        value: ({ n }) => n && { n },
        headers: () => ({ by: 'me' }),
        timestamp: () => time,
      },
    );
    const consumer = kafka.kafka.consumer({ groupId: unique('group'), maxWaitTimeInMs: 100 });
    onTestFinished(() => consumer.disconnect());
    await consumer.subscribe({ topic, fromBeginning: true });
    const seen = {};
    await consumer.run({
      eachMessage: async ({ partition, message }) => void (seen[partition] = message),
    });
    await eventually(() => expect(Object.keys(seen)).toEqual(['4', '9']));
    expect(seen).toMatchObject({
      4: { key: Buffer.from('a'), value: null },
      9: {
        value: Buffer.from('{"n":1}'),
        headers: { by: Buffer.from('me') },
        timestamp: String(time),
      },
    });
  });

  it.each(['none', 'gzip', 'snappy', 'lz4'])(
    'writes more than a broker takes at once, in order, as %s',
    async (compression) => {
      const topic = await kafka.createTopic();
      await write(range(1000), { topic, compression, encode: (n) => String(n).padEnd(3000) });
      expect(await numbersIn(topic)).toEqual(range(1000));
    },
  );

  it('keeps times that are months apart', async () => {
    const topic = await kafka.createTopic(1, { 'retention.ms': '-1' });
    const day = 86_400_000;
    const gaps = [0, 2 ** 31 - 1, 1 - 2 ** 31, 2 ** 31, 0, 30 * day, -400 * day, 0];
    const times = gaps.map((gap) => Date.UTC(2020, 0) + gap);
    await write(times, { topic, timestamp: (time) => time });
    expect((await kafka.readAll(topic)).map(({ timestamp }) => timestamp)).toEqual(times);
  });

  it('sets aside only the values at fault, and writes each other once', async () => {
    const topic = await kafka.createTopic(3, { 'max.message.bytes': '5000' });
    const letters = [];
    await write(
      range(200),
      {
        topic,
        key: (n) => (n === 150 ? n : `key-${n % 10}`),
        encode: (n) => String(n).padEnd(n === 77 ? 6000 : 1),
      },
      { deadLetter: ({ value, error, attempts }) => letters.push([value, error.code, attempts]) },
    );
    expect(letters).toEqual([
      [77, 'KAFKA_RECORD_REFUSED', 1],
      [150, 'KAFKA_UNENCODABLE', 1],
    ]);
    const byKey = (a, b) => (a % 10) - (b % 10);
    expect((await numbersIn(topic)).sort(byKey)).toEqual(
      range(200)
        .filter((n) => n !== 77 && n !== 150)
        .sort(byKey),
    );
  });

  it('writes nothing twice when the answers to its writes are lost', async () => {
    const topic = await kafka.createTopic(2);
    const send = Object.getOwnPropertyDescriptor(Connections.prototype, 'send')!.value;
    let answers = 0;
    const spy = vi.spyOn(Connections.prototype, 'send').mockImplementation(async function (
      ...args
    ) {
      const answer = await send.apply(this, args);
      if (answer.responses?.[0]?.partitionResponses && answers++ % 2 === 0) {
        throw new this.kafka.NetworkError('Connection closed');
      }
      return answer;
    });
    await write(range(50), { topic, size: 10, key: String }).finally(() => spy.mockRestore());
    expect(answers).toBe(10);
    expect((await numbersIn(topic)).sort((a, b) => a - b)).toEqual(range(50));
  });

  it('names a missing topic before any value comes', async () => {
    await expect(
      write(new Subject(), { topic: 'nowhere', startTimeout: 300 }),
    ).rejects.toMatchObject({ code: 'KAFKA_NO_TOPIC' });
  });
});

describe('zstd', () => {
  const refusal = { code: 'KAFKA_FAILED', message: expect.stringMatching(/zstd.*Node 22\.15/) };

  it.runIf('zstdCompressSync' in zlib)("is written, and Java's is read", async () => {
    const topics = [
      await kafka.createTopic(),
      await kafka.createTopic(1, { 'compression.type': 'zstd' }),
    ];
    await write(range(5000), { topic: topics[0], compression: 'zstd' });
    await kafka.produce(topics[1], numbers(5000));
    for (const topic of topics) expect(await numbersIn(topic)).toEqual(range(5000));
  });

  it.skipIf('zstdCompressSync' in zlib)('names the Node it needs, and skips nothing', async () => {
    const topic = await kafka.createTopic(1, { 'compression.type': 'zstd' });
    await expect(write([1], { topic, compression: 'zstd' })).rejects.toMatchObject(refusal);
    await kafka.produce(topic, numbers(5));
    const groupId = unique('group');
    const reading = spout(kafkaSpout({ brokers, topics: [topic], groupId })).pipe(ack());
    await expect(lastValueFrom(reading)).rejects.toMatchObject(refusal);
    expect((await kafka.committed(groupId, topic))[0]).toBeLessThanOrEqual(0);
  });
});

describe('TLS and SASL', () => {
  const secure = (more = {}) => ({
    brokers: broker.addresses.SASL_SSL,
    tls: { ca },
    sasl: { mechanism: 'PLAIN', username: 'app', password: 'sesame' },
    ...more,
  });

  const scram = (password: string) => ({ mechanism: 'SCRAM-SHA-512', username: 'app', password });
  const bearer = (token) => ({ mechanism: 'OAUTHBEARER', token });
  const source = (options) => kafkaSpout({ groupId: unique('group'), ...options });
  const read = ({ topic, ...options }) =>
    lastValueFrom(
      spout(source({ topics: [topic], until: 'end', ...options })).pipe(ack(), toArray()),
    );
  const bury = (value, options) =>
    lastValueFrom(
      spout([value]).pipe(
        replay({ retries: 0, deadLetter: kafkaDeadLetters(options) }),
        execute(() => Promise.reject(new Error('no'))),
        ack(),
        toArray(),
      ),
    );

  it.each([
    ['PLAIN', secure],
    ['SCRAM', () => secure({ sasl: scram('sesame') })],
    ['a token', () => secure({ sasl: bearer(tokenFor(3600)) })],
    ["a token that outlasts Node's longest timer", () => secure({ sasl: bearer(tokenFor(1e8)) })],
  ])('let the sink, the dead letters and the spout in with %s', async (_, login) => {
    const options = { topic: await kafka.createTopic(), ...login() };
    await write([1, 2], options);
    await bury(3, options);
    expect(await read(options)).toMatchObject([{ value: 1 }, { value: 2 }, { value: 3 }]);
  });

  it.each([
    ['a wrong SCRAM password', scram('hunter2'), /refused the login.*invalid credentials/],
    ['an expired token', bearer(tokenFor(-60)), /refused the login.*invalid_token/],
  ])('keep all three out with %s', async (_, sasl, reason) => {
    const options = { topic: 'any', ...secure({ sasl }) };
    const uses = [write([1], options), read(options), bury(1, options)];
    const message = expect.stringMatching(reason);
    expect(await Promise.all(uses.map((use) => use.catch((e) => e)))).toMatchObject([
      { code: 'KAFKA_LOGIN_FAILED', message },
      { code: 'KAFKA_LOGIN_FAILED', message },
      { code: 'DEAD_LETTER_FAILED', message },
    ]);
  });

  it('outlast their tokens, and a failure to get the next', async () => {
    const topic = await kafka.createTopic();
    const seen: number[] = [];
    let tokens = 0;
    const token = async () => {
      await sleep(50);
      if (++tokens === 6) throw new Error('the issuer is away');
      return tokenFor(2);
    };
    const options = secure({ sasl: bearer(token) });
    const reading = spout(source({ topics: [topic], ...options })).pipe(ack());
    const ticks = interval(5).pipe(takeWhile(() => tokens < 10));
    const written: number[] = [];
    await Promise.all([
      write(concat(ticks.pipe(tap((n) => written.push(n))), [-1]), { topic, ...options }),
      reading.pipe(takeWhile(({ value }) => value !== -1)).forEach(({ value }) => seen.push(value)),
    ]);
    expect(seen).toEqual(written);
  });

  it.each([
    [
      'a wrong password',
      { sasl: { mechanism: 'PLAIN', username: 'app', password: 'hunter2' } },
      /refused the login.*Check the sasl option/,
    ],
    [
      'a token that cannot be had',
      { sasl: bearer(() => Promise.reject(new Error('the issuer is away'))) },
      /sasl.token failed: the issuer is away/,
    ],
    ['an unknown certificate', { tls: true }, /self.signed certificate/],
    ['no TLS', { tls: false, sasl: undefined }, /Check the brokers, tls and sasl options/],
    ['no login', { sasl: undefined }, /Check the brokers, tls and sasl options/],
  ])('say what is wrong with %s', async (_, change, message) => {
    const error = await write([1], { topic: 'any', startTimeout: 100, ...secure(change) }).catch(
      (e) => e,
    );
    expect(error.message).toMatch(message);
    expect(error.message).not.toMatch(/sesame|hunter2/);
  });
});

describe('a broker that is killed', () => {
  it('is waited for, with nothing lost, repeated or set aside; or ends a run that will not wait', async () => {
    const [from, to, groupId] = [
      await kafka.createTopic(3),
      await kafka.createTopic(3),
      unique('group'),
    ];
    await kafka.produce(from, numbers(6000, 60));
    const letters = [];
    const { logger } = recordingLogger();
    const topology = new Topology('copy', {
      timeout: 1000,
      maxPending: 100,
      logger,
      deadLetter: (letter) => letters.push(letter),
    });
    const messages = topology.spout(
      'in',
      kafkaSpout({ brokers, topics: [from], groupId, fetchBytes: 1000 }),
    );
    let halfway!: () => void;
    const halted = new Promise<void>((resolve) => (halfway = resolve)).then(() =>
      broker.halt('SIGKILL'),
    );
    let count = 0;
    const passed = topology.bolt(
      'pass',
      messages.shuffleGrouping(),
      execute((message) => {
        if (++count === 1000) halfway();
        return [message];
      }),
    );
    topology.bolt(
      'out',
      passed.shuffleGrouping(),
      kafkaSink({ brokers, topic: to, key: ({ key }) => key, value: ({ value }) => value }),
    );

    const idle = unique('group');
    const impatient = lastValueFrom(
      spout(kafkaSpout({ brokers, topics: [to], groupId: idle, outageTimeout: 1000 })).pipe(ack()),
    ).catch((e) => e);
    await eventually(async () => expect(await kafka.committed(idle, to)).toEqual([0, 0, 0]));
    const run = topology.run();
    onTestFinished(() => run.kill());

    await halted;
    expect(await impatient).toMatchObject({
      code: 'KAFKA_UNREACHABLE',
      message: expect.stringContaining('outageTimeout'),
    });
    expect(count).toBeLessThan(6000);
    await broker.start();
    await eventually(async () =>
      expect((await kafka.committed(groupId, from)).reduce((a, b) => a + b)).toBe(6000),
    );
    expect(letters).toEqual([]);
    const byKey = (a, b) => (a % 60) - (b % 60);
    expect((await numbersIn(to)).sort(byKey)).toEqual(range(6000).sort(byKey));
  });
});
