import { setTimeout as sleep } from 'node:timers/promises';
import { lastValueFrom, toArray } from 'rxjs';
import { ack, execute, fieldsGrouping, replay, spout, Topology, tumblingWindow } from 'rxstorm';
import { kafkaDeadLetters, kafkaSpout } from 'rxstorm/kafka';
import { afterAll, beforeAll, describe, expect, it, onTestFinished, vi } from 'vitest';
import { Group } from '../../lib/connectors/kafka/group.ts';
import { startBroker } from '../../scripts/kafka/broker.mjs';
import {
  connectTo,
  eventually,
  gates,
  numbers,
  range,
  recordingLogger,
  unique,
  type Helper,
} from '../connectors/kafka/support.ts';
import { useChromium } from '../dashboard/browser.ts';
import { serve } from '../dashboard/support.ts';

let broker;
let brokers: string;
let kafka: Helper;

beforeAll(async () => {
  broker = await startBroker();
  kafka = await connectTo((brokers = broker.address));
});
afterAll(async () => {
  await kafka?.close();
  await broker?.stop();
});

const source = (topic: string, groupId = unique('group'), more = {}) =>
  kafkaSpout<number>({ brokers, topics: [topic], groupId, ...more });

const toEnd = (topic: string, groupId?: string, more = {}) =>
  lastValueFrom(spout(source(topic, groupId, { until: 'end', ...more })).pipe(ack(), toArray()));

const valuesToEnd = async (...args: Parameters<typeof toEnd>) =>
  (await toEnd(...args)).map(({ value }) => value);
const sorted = (values) => values.toSorted((a, b) => a - b);

/** Runs `work` on each message, 100 at a time, until the test ends. */
function consume(input, work, { executors = 1, ...config } = {}) {
  const topology = new Topology('t', { timeout: Infinity, ...config });
  const messages = topology.spout('in', input, { executors });
  topology.bolt(
    'work',
    messages.shuffleGrouping(),
    execute(
      async (message) => {
        await work(message);
      },
      { concurrency: 100 },
    ),
  );
  const run = topology.run({ metricsInterval: 50 });
  onTestFinished(() => run.kill().catch(() => undefined));
  return run;
}

async function spoutFigures(run) {
  const metrics = await new Promise((resolve) => run.metrics.subscribe(resolve).unsubscribe());
  return metrics.components[0];
}

describe('reading', () => {
  it('gives each record whole, and a second run goes on after the first', async () => {
    const [topic, group] = [await kafka.createTopic(), unique('group')];
    const timestamp = Date.now();
    await kafka.produce(topic, [
      { key: 'é', value: '{"n":1}', headers: { trace: 'x' }, timestamp: String(timestamp) },
    ]);
    expect(await toEnd(topic, group)).toEqual([
      {
        topic,
        partition: 0,
        offset: 0,
        timestamp,
        key: 'é',
        value: { n: 1 },
        headers: { trace: Buffer.from('x') },
      },
    ]);
    await kafka.produce(topic, numbers(2));
    expect(await valuesToEnd(topic, group)).toEqual([0, 1]);
    expect(await valuesToEnd(topic, group)).toEqual([]);
    expect(await kafka.members(group)).toEqual([]);
  });

  it.each(['gzip', 'snappy', 'lz4'])("reads Java's %s", async (compression) => {
    const topic = await kafka.createTopic(1, { 'compression.type': compression });
    await kafka.produce(topic, numbers(5000, 7));
    expect(await valuesToEnd(topic)).toEqual(range(5000));
  });

  it('reads several topics, and records larger than fetchBytes', async () => {
    const topics = [await kafka.createTopic(3), await kafka.createTopic(2)];
    for (const topic of topics) await kafka.produce(topic, numbers(500, 9));
    const values = await valuesToEnd('', undefined, { topics, fetchBytes: 100 });
    expect(sorted(values)).toEqual(sorted([...range(500), ...range(500)]));
  });

  it("does not keep one topic waiting for another's backlog", async () => {
    const topics = [await kafka.createTopic(2), await kafka.createTopic()];
    // Each batch fills a fetch, and partition 1 of the first topic stays empty.
    for (const n of range(20)) {
      await kafka.produce(topics[0], [{ partition: 0, value: String(n) }]);
    }
    await kafka.produce(topics[1], [{ value: '-1' }]);
    const seen: number[] = [];
    consume(source('', undefined, { topics, fetchBytes: 1 }), ({ value }) => seen.push(value));
    await eventually(() => expect(seen).toHaveLength(21));
    expect(seen.indexOf(-1)).toBeLessThan(2);
  });

  it('emits tombstones, or skips and commits them', async () => {
    const [topic, group] = [await kafka.createTopic(), unique('group')];
    await kafka.produce(topic, [
      { key: 'a', value: '1' },
      { key: 'a', value: null },
    ]);
    expect(await valuesToEnd(topic)).toEqual([1, null]);
    expect(await valuesToEnd(topic, group, { tombstones: 'skip' })).toEqual([1]);
    expect(await kafka.committed(group, topic)).toEqual([2]);
  });

  it('commits past the gaps that compaction leaves', async () => {
    const config = {
      'cleanup.policy': 'compact',
      'segment.ms': '1',
      'min.cleanable.dirty.ratio': '0',
    };
    const topic = await kafka.createTopic(1, config);
    for (const [value, key] of 'abccccddde'.split('').entries()) {
      await sleep(5);
      await kafka.produce(topic, [{ key, value: String(value) }]);
    }
    await eventually(async () => {
      const group = unique('group');
      expect(await valuesToEnd(topic, group)).toEqual([0, 1, 5, 8, 9]);
      expect(await kafka.committed(group, topic)).toEqual([10]);
    });
  });

  it('never sees an aborted or open transaction, however the fetches fall', async () => {
    const topic = await kafka.createTopic();
    const producer = kafka.kafka.producer({
      transactionalId: unique('tx'),
      idempotent: true,
      maxInFlightRequests: 1,
    });
    await producer.connect();
    onTestFinished(() => producer.disconnect());
    for (const [index, outcome] of [
      'abort',
      'commit',
      'abort',
      'commit',
      'abort',
      'open',
    ].entries()) {
      const transaction = await producer.transaction();
      await transaction.send({ topic, messages: numbers(1, 0, index * 10) });
      await transaction.send({ topic, messages: numbers(1, 0, index * 10 + 1) });
      if (outcome !== 'open') await transaction[outcome]();
    }
    for (const fetchBytes of [1, 1 << 20]) {
      const group = unique('group');
      expect(await valuesToEnd(topic, group, { fetchBytes })).toEqual([10, 11, 30, 31]);
      expect(await kafka.committed(group, topic)).toEqual([15]);
    }
  });

  it("starts at a date, and from 'latest' loses nothing between two runs", async () => {
    const [topic, group] = [await kafka.createTopic(), unique('group')];
    const now = Date.now();
    await kafka.produce(
      topic,
      range(4).map((n) => ({ value: String(n), timestamp: String(now + n) })),
    );
    expect(await valuesToEnd(topic, undefined, { from: new Date(now + 2) })).toEqual([2, 3]);
    expect(await valuesToEnd(topic, undefined, { from: new Date(now + 9) })).toEqual([]);
    expect(await valuesToEnd(topic, group, { from: 'latest' })).toEqual([]);
    await kafka.addPartition(topic, { value: '8', partition: 1 });
    await kafka.produce(topic, [{ value: '9', partition: 0 }]);
    expect(sorted(await valuesToEnd(topic, group, { from: 'latest' }))).toEqual([8, 9]);
  });

  it('keeps the order of each key through concurrent work and retries', async () => {
    const topic = await kafka.createTopic(4);
    await kafka.produce(topic, numbers(2000, 50));
    const bolt = execute(
      async ({ value }, { attempt }) => {
        await sleep(value % 3);
        if (value % 11 === 0 && attempt === 1) throw new Error('passing');
        return [value];
      },
      { concurrency: 50 },
    );
    const input = spout(source(topic, undefined, { until: 'end' }));
    const seen = await lastValueFrom(
      input.pipe(replay({ backoff: 1 }), fieldsGrouping('key', 2, bolt), ack(), toArray()),
    );
    expect(seen.toSorted((a, b) => (a % 50) - (b % 50))).toEqual(
      range(2000).sort((a, b) => (a % 50) - (b % 50)),
    );
  });

  it('holds event time for the partition that is furthest behind', async () => {
    const topic = await kafka.createTopic(2);
    const start = Math.floor(Date.now() / 1000) * 1000;
    const at = (partition: number, step: number, count: number) =>
      range(count).map((n) => ({ partition, value: '1', timestamp: String(start + n * step) }));
    await kafka.produce(topic, [...at(0, 1000, 5), ...at(1, 1, 4001)]);
    const counts: number[] = [];
    const window = tumblingWindow({
      size: 1000,
      timestamp: 'timestamp',
      idleTimeout: Infinity,
      volatile: true,
      initial: 0,
      update: (n) => n + 1,
      emit: (n) => n,
    });
    const errors: unknown[] = [];
    const subscription = spout(source(topic))
      .pipe(window, ack())
      .subscribe({ next: (n) => counts.push(n), error: (e) => errors.push(e) });
    onTestFinished(() => subscription.unsubscribe());
    await eventually(() => expect(counts.length + errors.length * 4).toBe(4));
    expect([counts, errors]).toEqual([[1001, 1001, 1001, 1001], []]);
  });
});

describe('what cannot be read', () => {
  it('is a dead letter with its bytes and its place, and the rest goes on', async () => {
    const [topic, dead, group] = [
      await kafka.createTopic(),
      await kafka.createTopic(),
      unique('group'),
    ];
    await kafka.produce(topic, [
      { value: '1' },
      { key: 'k', value: '{oops', headers: { trace: 'x' } },
      { value: '2' },
      { value: '3' },
    ]);
    const values = await lastValueFrom(
      spout(source(topic, group, { until: 'end' })).pipe(
        replay({ retries: 1, backoff: 1, deadLetter: kafkaDeadLetters({ brokers, topic: dead }) }),
        execute(
          ({ value }) => {
            if (value === 2) throw new Error('no twos');
            return [value];
          },
          { name: 'picky' },
        ),
        ack(),
        toArray(),
      ),
    );
    expect(values).toEqual([1, 3]);
    expect(await kafka.committed(group, topic)).toEqual([4]);
    const letters = (await kafka.readAll(dead)).map(({ key, value, headers }) => ({
      key,
      value,
      ...Object.fromEntries(Object.entries(headers).map(([name, bytes]) => [name, String(bytes)])),
    }));
    expect(letters).toMatchObject([
      {
        key: 'k',
        value: '{oops',
        trace: 'x',
        'rxstorm.code': 'KAFKA_UNDECODABLE',
        'rxstorm.topic': topic,
        'rxstorm.partition': '0',
        'rxstorm.offset': '1',
      },
      {
        key: null,
        value: '2',
        'rxstorm.bolt': 'picky',
        'rxstorm.error': 'no twos',
        'rxstorm.attempts': '2',
        'rxstorm.offset': '2',
      },
    ]);
  });

  it.each([
    [
      'there is no deadLetter',
      () => undefined,
      /offset 1 of .*, partition 0, cannot be read by decode: 'json'/,
    ],
    [
      'the dead-letter topic is missing',
      () => kafkaDeadLetters({ brokers, topic: 'nowhere', startTimeout: 200 }),
      /no topic "nowhere"/,
    ],
  ])('ends the run uncommitted if %s', async (_, deadLetter, message) => {
    const [topic, group] = [await kafka.createTopic(), unique('group')];
    await kafka.produce(topic, [{ value: '1' }, { value: '{' }, { value: '3' }]);
    await expect(
      consume(source(topic, group), () => undefined, { deadLetter: deadLetter() }).done,
    ).rejects.toThrow(message);
    expect((await kafka.committed(group, topic))[0]).toBeLessThanOrEqual(1);
  });

  it('is named if it is a missing topic', async () => {
    await expect(toEnd('nowhere', undefined, { startTimeout: 500 })).rejects.toMatchObject({
      code: 'KAFKA_NO_TOPIC',
      message: expect.stringContaining('has no topic "nowhere"'),
    });
  });

  it('is an error if retention deleted it, unless that is accepted', async () => {
    const [topic, group] = [await kafka.createTopic(), unique('group')];
    await kafka.produce(topic, numbers(2));
    await toEnd(topic, group);
    await kafka.produce(topic, numbers(4, 0, 2));
    await kafka.admin.deleteTopicRecords({ topic, partitions: [{ partition: 0, offset: '4' }] });
    await expect(toEnd(topic, group)).rejects.toMatchObject({
      code: 'KAFKA_RECORDS_LOST',
      message: expect.stringContaining('offsets 2 to 3'),
    });
    const { logger, warnings } = recordingLogger();
    const seen: number[] = [];
    await consume(
      source(topic, group, { until: 'end', skipDeleted: true }),
      ({ value }) => seen.push(value),
      { logger },
    ).done;
    expect([seen, warnings]).toEqual([[4, 5], [expect.stringContaining('offsets 2 to 3')]]);
  });
});

describe('commits', () => {
  it('wait for the first record that is not done', async () => {
    const [topic, group, gate] = [await kafka.createTopic(), unique('group'), gates()];
    await kafka.produce(topic, numbers(5));
    const run = consume(source(topic, group), ({ value }) => value === 2 && gate(2).opened);
    await eventually(async () => expect((await spoutFigures(run)).acked).toBe(4));
    await eventually(async () => expect(await kafka.committed(group, topic)).toEqual([2]));
    gate(2).open();
    await eventually(async () => expect(await kafka.committed(group, topic)).toEqual([5]));
  });

  it('cover all that was read when a run is stopped, and no more', async () => {
    const [topic, group] = [await kafka.createTopic(3), unique('group')];
    await kafka.produce(topic, numbers(5000, 30));
    const seen: number[] = [];
    const run = consume(source(topic, group), async ({ value }) => {
      if (seen.push(value) === 500) void run.stop();
      await sleep(1);
    });
    await run.done;
    expect(seen.length).toBeLessThan(5000);
    expect(sorted([...seen, ...(await valuesToEnd(topic, group))])).toEqual(range(5000));
  });
});

describe('the group', () => {
  it('keeps a member whose bolt stalls, which fetches no further and shows its lag', async () => {
    const [topic, group, gate] = [await kafka.createTopic(), unique('group'), gates()];
    await kafka.produce(topic, numbers(20_000));
    const input = source(topic, group, { sessionTimeout: 2500, fetchBytes: 1000 });
    let reader;
    const seen: number[] = [];
    const watched = { ...input, open: (feed) => (reader = input.open(feed)) };
    const run = consume(watched, ({ value }) => gate(0).opened.then(() => seen.push(value)), {
      maxPending: 10,
    });
    await eventually(async () => expect((await spoutFigures(run)).lag).toBe(19_990));
    const members = await kafka.members(group);
    await kafka.produce(topic, numbers(5, 0, 20_000));
    await sleep(5000);
    await eventually(async () => expect((await spoutFigures(run)).lag).toBe(19_995));
    expect(reader.holdings.all[0].fetchOffset).toBeLessThanOrEqual(4000);
    expect([members.length, await kafka.members(group)]).toEqual([1, members]);
    gate(0).open();
    await eventually(async () => expect(await kafka.committed(group, topic)).toEqual([20_005]));
    expect(sorted(seen)).toEqual(range(20_005));
    expect((await spoutFigures(run)).lag).toBe(0);
  });

  it('shares partitions among tasks, some of which may get none', async () => {
    const topic = await kafka.createTopic(3);
    await kafka.produce(topic, numbers(3000, 30));
    const seen: number[] = [];
    await consume(source(topic, undefined, { until: 'end' }), ({ value }) => seen.push(value), {
      executors: 4,
    }).done;
    expect(sorted(seen)).toEqual(range(3000));
  });

  it('hands partitions to a consumer that joins and back when it leaves, with no repeat', async () => {
    const [topic, group] = [await kafka.createTopic(4), unique('group')];
    const seen = { first: [], second: [] };
    const start = (name) =>
      consume(source(topic, group), ({ value }) => sleep(20).then(() => seen[name].push(value)));
    let produced = 0;
    const feedUntil = (enough: () => boolean) =>
      eventually(async () => {
        await kafka.produce(topic, numbers(100, 40, (produced += 100) - 100));
        expect(enough()).toBe(true);
      });
    start('first');
    await feedUntil(() => seen.first.length > 300);
    const second = start('second');
    await feedUntil(() => seen.second.length > 300);
    await second.stop();
    const left = produced;
    await feedUntil(() => produced > left + 300);
    await eventually(() =>
      expect(seen.first.length + seen.second.length).toBeGreaterThanOrEqual(produced),
    );
    expect(sorted([...seen.first, ...seen.second])).toEqual(range(produced));
  });

  it('commits nothing for a partition that it has lost, and resumes it from the group', async () => {
    const [topic, group, gate] = [await kafka.createTopic(2), unique('group'), gates()];
    const both = (values: number[]) =>
      [0, 1].flatMap((partition) => values.map((n) => ({ partition, value: String(n) })));
    await kafka.produce(topic, both(range(13)));
    const seen = { first: [], second: [] };
    const start = (name) =>
      consume(source(topic, group, { handoverTimeout: 100 }), (message) => {
        seen[name].push(message);
        return message.offset >= 10 && gate(name).opened;
      });
    start('first');
    await eventually(async () => expect(await kafka.committed(group, topic)).toEqual([10, 10]));
    const second = start('second');
    await eventually(() => expect(seen.second.map(({ offset }) => offset)).toEqual([10, 11, 12]));
    const lost = seen.second[0].partition;

    gate('first').open();
    await eventually(async () =>
      expect(await kafka.committed(group, topic)).toEqual(lost === 0 ? [10, 13] : [13, 10]),
    );
    expect(seen.first).toHaveLength(26);
    await second.kill();
    await eventually(async () => expect(await kafka.committed(group, topic)).toEqual([13, 13]));
    expect(seen.first.slice(26).map(({ partition, offset }) => [partition, offset])).toEqual(
      [10, 11, 12].map((offset) => [lost, offset]),
    );
  });

  it('commits nothing between joining again and taking up what it was dealt', async () => {
    const [topic, group, gate] = [await kafka.createTopic(2), unique('group'), gates()];
    await kafka.produce(
      topic,
      [0, 1].map((partition) => ({ partition, value: '0' })),
    );
    let open = 0;
    consume(source(topic, group, { handoverTimeout: 100 }), () => (open++, gate('work').opened));
    await eventually(() => expect(open).toBe(2));

    // Both members are held just after they are dealt a partition, and then the old trees finish.
    const lookUp = Object.getOwnPropertyDescriptor(Group.prototype, 'committed')!.value;
    const held = vi.spyOn(Group.prototype, 'committed').mockImplementation(async function (
      ...args
    ) {
      await gate('adopt').opened;
      return lookUp.apply(this, args);
    });
    const beats = vi.spyOn(Group.prototype, 'heartbeat');
    onTestFinished(() => void vi.restoreAllMocks());
    consume(source(topic, group), () => gate('never').opened);
    await eventually(() => expect(held).toHaveBeenCalledTimes(2));
    gate('work').open();
    beats.mockClear();
    await eventually(() => expect(beats.mock.calls.length).toBeGreaterThan(5));
    expect(await kafka.committed(group, topic)).toEqual([0, 0]);
    gate('adopt').open();
    await eventually(async () =>
      expect(sorted(await kafka.committed(group, topic))).toEqual([0, 1]),
    );
  });

  it('does not wait for a member that was stopped while it joined', async () => {
    const [topic, group, gate] = [await kafka.createTopic(), unique('group'), gates()];
    await kafka.produce(topic, numbers(1));
    // Longer than the test waits.
    const input = source(topic, group, { sessionTimeout: 600_000 });
    const seen: number[] = [];
    consume(input, ({ value }) => (seen.push(value), gate(0).opened));
    await eventually(() => expect(seen).toEqual([0]));
    const second = consume(input, () => undefined);
    await eventually(async () =>
      expect((await kafka.admin.describeGroups([group])).groups[0].members).toHaveLength(2),
    );
    // The answer to its leaving comes well after the one that ends its joining.
    const leave = Object.getOwnPropertyDescriptor(Group.prototype, 'leave')!.value;
    const slow = vi.spyOn(Group.prototype, 'leave').mockImplementation(function () {
      return leave.call(this).then(() => sleep(200));
    });
    await second.stop().finally(() => slow.mockRestore());
    gate(0).open();
    await kafka.produce(topic, numbers(1, 0, 1));
    await eventually(async () => expect(await kafka.members(group)).toHaveLength(1));
    await eventually(() => expect(seen).toEqual([0, 1]));
  });

  it('repeats nothing after the thread was blocked for longer than the session', async () => {
    const [topic, group] = [await kafka.createTopic(), unique('group')];
    await kafka.produce(topic, numbers(100));
    const seen: number[] = [];
    consume(source(topic, group, { sessionTimeout: 1000 }), ({ value }) => {
      if (seen.push(value) === 50)
        Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 2500);
    });
    await eventually(async () => expect(await kafka.committed(group, topic)).toEqual([100]));
    expect(seen).toEqual(range(100));
  });

  it('finds a partition that is added while it runs', async () => {
    const [topic, group] = [await kafka.createTopic(), unique('group')];
    const seen: number[] = [];
    consume(source(topic, group, { from: 'latest', sessionTimeout: 2000 }), ({ value }) =>
      seen.push(value),
    );
    await eventually(async () => expect(await kafka.committed(group, topic)).toEqual([0]));
    await kafka.addPartition(topic, { value: '7', partition: 1 });
    await eventually(() => expect(seen).toEqual([7]));
  });
});

describe('the dashboard', () => {
  const open = useChromium();

  it('shows the lag on its page and in /metrics', async () => {
    const [topic, gate] = [await kafka.createTopic(3), gates()];
    await kafka.produce(topic, numbers(5000, 30));
    const run = consume(source(topic), () => gate(0).opened, { maxPending: 10 });
    const { url, ask } = await serve(run);
    const { page, stat, texts } = await open();
    await page.goto(url);
    const lags = async () => ({
      summary: await stat('Lag'),
      table: (await texts('tbody tr:first-child > *'))[(await texts('thead th')).indexOf('Lag')],
      metrics: (await ask('GET /metrics')).body.match(/^rxstorm_lag.*/gm),
    });
    const expectLag = (lag: number, shown: string) =>
      eventually(async () =>
        expect(await lags()).toEqual({
          summary: shown,
          // The table leaves out a column of zeros.
          table: lag > 0 ? shown : undefined,
          metrics: [`rxstorm_lag{topology="t",component="in",task="1"} ${lag}`],
        }),
      );
    await expectLag(4990, '4,990');
    await kafka.produce(topic, numbers(25, 30));
    await expectLag(5015, '5,015');
    gate(0).open();
    await expectLag(0, '0');
  });
});
