import { fork, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { stateful, Topology } from 'rxstorm';
import { diskStore } from 'rxstorm/checkpoints';
import { kafkaSpout } from 'rxstorm/kafka';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { startBroker } from '../../scripts/kafka/broker.mjs';
import {
  connectTo,
  eventually,
  gates,
  numbers,
  range,
  unique,
  type Helper,
} from '../connectors/kafka/support.ts';

const scratch = mkdtempSync(join(tmpdir(), 'rxstorm-kafka-state-'));
const newDir = () => join(scratch, unique('state'));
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
  rmSync(scratch, { recursive: true });
});

const total = (offsets: number[]) => offsets.reduce((sum, offset) => sum + Math.max(0, offset), 0);

/** Counts in a process of its own, which is killed once it has given `killAfter` outputs. */
function counting(options, killAfter = Infinity) {
  const child = fork(
    'test/connectors/kafka/fixtures/count.mjs',
    [JSON.stringify({ brokers, workers: 1, sessionTimeout: 4000, ...options })],
    { execArgv: [] },
  );
  onTestFinished(() => void child.kill('SIGKILL'));
  const outputs = [];
  child.on('message', (output) => outputs.push(output) === killAfter && child.kill('SIGKILL'));
  return { child, outputs, ended: once(child, 'close').then(([code, signal]) => signal ?? code) };
}

function countHere(source, store) {
  const topology = new Topology('count');
  topology.bolt(
    'count',
    topology.spout('in', source).globalGrouping(),
    stateful({ initial: 0, update: (n) => n + 1 }),
  );
  const counts: number[] = [];
  const run = topology.run({
    store,
    checkpointInterval: 20,
    onOutput: ({ value }) => void counts.push(value),
  });
  onTestFinished(() => run.kill().catch(() => undefined));
  return { run, counts };
}

describe('with checkpoints', () => {
  it.each([1, 2])('counts exactly through kill -9, on %i workers', async (workers) => {
    const [topic, groupId, dir] = [await kafka.createTopic(5), unique('group'), newDir()];
    const [count, keys] = [12_000, 40];
    await kafka.produce(topic, numbers(count, keys));
    const options = { topics: [topic], groupId, dir, workers, until: 'end' };
    const outputs = [];
    for (const killAfter of [1, 2900, 150, 3700, Infinity]) {
      const life = counting(options, killAfter);
      const end = await life.ended;
      expect(life.outputs.filter(({ error }) => error)).toEqual([]);
      expect(end).toBe(killAfter === Infinity ? 0 : 'SIGKILL');
      expect(life.outputs.length).toBeLessThan(count);
      outputs.push(...life.outputs);
    }
    const each = count / keys;
    expect(Object.fromEntries(outputs.map(({ key, count, sum }) => [key, { count, sum }]))).toEqual(
      Object.fromEntries(
        range(keys).map((key) => [
          `key-${key}`,
          { count: each, sum: key * each + (keys * each * (each - 1)) / 2 },
        ]),
      ),
    );
    expect(total(await kafka.committed(groupId, topic))).toBe(count);
  });

  it('commits only what the store has, and resumes from the store whatever the group says', async () => {
    const [topic, groupId, dir, gate] = [
      await kafka.createTopic(),
      unique('group'),
      newDir(),
      gates(),
    ];
    const source = kafkaSpout({ brokers, topics: [topic], groupId });
    const disk = diskStore(dir);
    let slow = false;
    const store = {
      open: () => disk.open(),
      load: () => disk.load(),
      close: () => disk.close(),
      commit: (changes) => disk.commit(changes).then(() => slow && gate(0).opened),
    };
    const first = countHere(source, store);
    await eventually(async () => expect(await kafka.committed(groupId, topic)).toEqual([0]));
    slow = true;
    await kafka.produce(topic, numbers(10));
    await eventually(() => expect(first.counts).toHaveLength(10));
    await new Promise((resolve) => setTimeout(resolve, 2200));
    expect(await kafka.committed(groupId, topic)).toEqual([0]);
    gate(0).open();
    await eventually(async () => expect(await kafka.committed(groupId, topic)).toEqual([10]));
    await first.run.stop();

    await kafka.admin.setOffsets({ groupId, topic, partitions: [{ partition: 0, offset: '3' }] });
    await kafka.produce(topic, numbers(2));
    const second = countHere(source, diskStore(dir));
    await eventually(async () => expect(await kafka.committed(groupId, topic)).toEqual([12]));
    expect(second.counts).toEqual([11, 12]);
  });

  it('finds a partition that is added after a restart from kill -9', async () => {
    const [topic, groupId] = [await kafka.createTopic(), unique('group')];
    const options = { topics: [topic], groupId, dir: newDir(), sessionTimeout: 3000 };
    const first = counting(options);
    await kafka.produce(topic, numbers(1, 1));
    await eventually(async () => expect(await kafka.committed(groupId, topic)).toEqual([1]));
    first.child.kill('SIGKILL');
    await first.ended;
    counting(options);
    await kafka.produce(topic, numbers(1, 1));
    await eventually(async () => expect(await kafka.committed(groupId, topic)).toEqual([2]));
    await kafka.addPartition(topic, { key: 'key-0', value: '7', partition: 1 });
    await eventually(async () => expect(await kafka.committed(groupId, topic)).toEqual([2, 1]));
  });

  it('refuses a second process with another store, and the first goes on', async () => {
    const [topic, groupId] = [await kafka.createTopic(4), unique('group')];
    await kafka.produce(topic, numbers(100, 10));
    const first = counting({ topics: [topic], groupId, dir: newDir() });
    await eventually(() => expect(first.outputs).toHaveLength(100));
    const second = counting({ topics: [topic], groupId, dir: newDir(), sessionTimeout: 1000 });
    await second.ended;
    expect(second.outputs).toEqual([
      {
        error: { code: 'KAFKA_GROUP_IN_USE', message: expect.stringContaining('split the state') },
      },
    ]);
    await kafka.produce(topic, numbers(100, 10));
    await eventually(async () => expect(total(await kafka.committed(groupId, topic))).toBe(200));
    expect(first.outputs).toHaveLength(200);
  });

  it('refuses tasks that would each read the whole topic', async () => {
    const [topic, groupId] = [await kafka.createTopic(2), unique('group')];
    const topology = new Topology('twice');
    topology.spout(
      'in',
      ({ taskIndex }) =>
        kafkaSpout({ brokers, topics: [topic], groupId, clientId: `task-${taskIndex}` }),
      { executors: 2 },
    );
    await expect(topology.run({ store: diskStore(newDir()) }).done).rejects.toThrow(
      /two tasks would each read all/,
    );
  });

  it('refuses a topic that was deleted and created again', async () => {
    const [topic, dir] = [await kafka.createTopic(), newDir()];
    const source = kafkaSpout({ brokers, topics: [topic], groupId: unique('group'), until: 'end' });
    await kafka.produce(topic, numbers(2));
    await countHere(source, diskStore(dir)).run.done;
    await kafka.admin.deleteTopics({ topics: [topic] });
    await kafka.createTopic(1, {}, topic);
    await expect(countHere(source, diskStore(dir)).run.done).rejects.toMatchObject({
      code: 'KAFKA_TOPIC_REPLACED',
    });
  });
});

describe('on workers', () => {
  it.each(['a store', 'no store'])(
    'each record counts once through a rebalance, with %s',
    async (mode) => {
      const [topic, groupId] = [await kafka.createTopic(5), unique('group')];
      const state = mode === 'a store' ? { dir: newDir() } : { volatile: true };
      const { child, outputs, ended } = counting({
        topics: [topic],
        groupId,
        workers: 2,
        growAfter: 500,
        sessionTimeout: 30_000,
        ...state,
      });
      let count = 0;
      const feed = () =>
        kafka.produce(
          topic,
          numbers(50, 1, (count += 50) - 50).map((message, index) => ({
            ...message,
            partition: index % 5,
          })),
        );
      // Records keep coming for as long as the rebalance takes.
      const outcome = await eventually(async () => {
        await feed();
        const found = outputs.find(({ grown, error }) => grown ?? error);
        expect(found).toBeDefined();
        return found;
      });
      expect(outcome).toEqual({ grown: true });
      await feed();
      await eventually(async () =>
        expect(total(await kafka.committed(groupId, topic))).toBe(count),
      );
      child.send('stop');
      expect(await ended).toBe(0);
      expect(outputs.at(-1)).toEqual({ key: 'key-0', count, sum: (count * (count - 1)) / 2 });
    },
  );
});

describe('the kafka-orders example', () => {
  it("writes each customer's total for each minute that is over", async () => {
    const start = (...args: string[]) => {
      const child = spawn(process.execPath, args, {
        env: { ...process.env, KAFKA_BROKERS: brokers },
        stdio: ['ignore', 'ignore', 'inherit'],
      });
      onTestFinished(() => void child.kill('SIGKILL'));
      return child;
    };
    expect(
      await once(start('--import', 'tsx', 'examples/kafka-orders/place-orders.ts'), 'exit'),
    ).toEqual([0, null]);
    const cli = start(
      'dist/lib/cli/main.js',
      'run',
      'examples/kafka-orders/topology.ts',
      '--state',
      newDir(),
    );

    const orders = (await kafka.readAll('orders')).map(({ value }) => JSON.parse(value));
    const minuteOf = (time: number) => new Date(time - (time % 60_000)).toISOString();
    const lastMinute = minuteOf(Math.max(...orders.map(({ time }) => time)));
    const expected = {};
    for (const { customer, time, amount, currency } of orders) {
      if (minuteOf(time) === lastMinute) continue;
      const sums = (expected[`${customer} ${minuteOf(time)}`] ??= { orders: 0, euroCents: 0 });
      sums.orders++;
      sums.euroCents += Math.round(amount * { EUR: 1, USD: 0.9, GBP: 1.2 }[currency]);
    }
    expect(Object.keys(expected).length).toBeGreaterThan(100);
    await eventually(async () => {
      const totals = (await kafka.readAll('order-totals')).map(({ value }) => JSON.parse(value));
      expect(totals).toHaveLength(Object.keys(expected).length);
      expect(
        Object.fromEntries(
          totals.map(({ customer, minute, ...sums }) => [`${customer} ${minute}`, sums]),
        ),
      ).toEqual(expected);
    });
    cli.kill('SIGINT');
    await once(cli, 'exit');
    expect(total(await kafka.committed('order-totals', 'orders'))).toBe(orders.length);
  });
});
