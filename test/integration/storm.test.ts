import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync, existsSync, readFileSync } from 'node:fs';
import { connect, createServer, type AddressInfo, type Socket } from 'node:net';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import {
  activateTopology,
  deactivateTopology,
  killTopology,
  listTopologies,
  rebalanceTopology,
  submitTopology,
  topologyStatus,
  type Progress,
} from 'rxstorm/storm';
import { afterAll, afterEach, beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import blueGreenYellow from '../../examples/blue-green-yellow/topology.ts';
import { RedisLink } from '../../lib/storm/task/redis-link.ts';
import { RedisStore } from '../../lib/storm/task/redis.ts';
import { startCluster } from '../../scripts/storm-cluster.mjs';
import { startBroker } from '../../scripts/kafka/broker.mjs';
import { compile } from '../../scripts/storm/java.mjs';
import { connectTo, numbers } from '../connectors/kafka/support.ts';

const run = promisify(execFile);
const fixture = (name: string) => new URL(`../storm/fixtures/${name}`, import.meta.url);
const until = <T>(check: () => T) => vi.waitFor(check, { timeout: 200_000, interval: 100 });
const range = (length: number) => [...Array(length).keys()];

let cluster: Awaited<ReturnType<typeof startCluster>>;
let nimbus: string;
let redis: string;

beforeAll(async () => {
  cluster = await startCluster();
  ({ nimbus, redis } = cluster);
});
afterAll(() => cluster?.stop());
afterEach(async ({ task }) => {
  if (task.result?.state === 'fail')
    console.log(
      cluster
        .log()
        .replaceAll(/^(.* INFO |\tat ).*\n/gm, '')
        .slice(-20_000),
    );
  for (const { name } of await listTopologies({ nimbus }))
    await killTopology(name, { nimbus, drain: 0 });
});

function jsonLines(path: string) {
  const lines = existsSync(path) ? readFileSync(path, 'utf8').split('\n').slice(0, -1) : [];
  return lines.map((line) => JSON.parse(line));
}

test('word count on two workers is exact, also after each worker is killed', async () => {
  const [input, output] = [join(cluster.home, 'text.txt'), join(cluster.home, 'counts.jsonl')];
  const expected = new Set<string>();
  const totals = new Map<string, number>();
  const write = (count: number) => {
    const lines = [...range(count).map((n) => `the w${n % 13} é${n % 101} n${n}`), 'end'];
    for (const word of lines.flatMap((line) => line.split(' '))) {
      expected.add(`${word},${totals.set(word, (totals.get(word) ?? 0) + 1).get(word)}`);
    }
    appendFileSync(input, `${lines.join('\n')}\n`);
  };
  const saved = () => new Set(jsonLines(output).map(String));
  const exact = async () => {
    await until(() => expect(saved().size).toBeGreaterThanOrEqual(expected.size));
    expect([...saved()].filter((count) => !expected.has(count))).toEqual([]);
  };

  write(2000);
  const steps: Progress[] = [];
  const status = await submitTopology(fixture('word-count.mjs'), {
    nimbus,
    redis,
    params: { input, output },
    onProgress: (step) => steps.push(step),
  });
  expect(status).toMatchObject({ name: 'word-count', status: 'ACTIVE', workers: 2 });
  expect([...new Set(steps.map(({ step }) => step))]).toEqual(['bundle', 'upload', 'start']);
  await exact();
  expect(jsonLines(output)).toHaveLength(expected.size);

  const ports = new Set(
    status.components.flatMap(({ executors }) => executors.map(({ port }) => port)),
  );
  for (const port of ports) {
    const before = readFileSync(output).length;
    write(30_000);
    await vi.waitUntil(() => readFileSync(output).length > before, {
      timeout: 200_000,
      interval: 5,
    });
    process.kill(cluster.workerPid(status.id, port), 'SIGKILL');
    expect(saved().size).toBeLessThan(expected.size);
    await exact();
  }
  expect(cluster.log()).toMatch(/Replaying \d+ batches/);
  expect(cluster.log()).not.toContain(redis);

  await deactivateTopology('word-count', { nimbus });
  expect(await listTopologies({ nimbus })).toMatchObject([
    { name: 'word-count', status: 'INACTIVE' },
  ]);
  await activateTopology('word-count', { nimbus });
  const tooMany = rebalanceTopology('word-count', { nimbus, executors: { count: 4 } });
  await expect(tooMany).rejects.toThrow('count: 4 executors need as many tasks, but it has 3');
  await rebalanceTopology('word-count', { nimbus, workers: 1, executors: { count: 3 }, drain: 0 });
  await until(async () => {
    const { workers, components } = await topologyStatus('word-count', { nimbus });
    expect([workers, components[0]!.id, components[0]!.executors.length]).toEqual([1, 'count', 3]);
  });
  write(2000);
  await exact();
}, 420_000);

test('blue/green/yellow gets the executors and tasks of our plan, through the command line', async () => {
  const rxstorm = (...args: string[]) =>
    run(process.execPath, ['dist/lib/cli/main.js', ...args, '--nimbus', nimbus], {
      env: { ...process.env, RXSTORM_REDIS: undefined },
    });
  const { stdout, stderr } = await rxstorm('submit', 'examples/blue-green-yellow/topology.ts');
  expect(stderr).toMatch(/Uploading \[#+\] (\d+) of \1 kB/);
  expect(stdout).toMatch(/^blue-green-yellow is ACTIVE on 2 workers/);

  const { components } = await topologyStatus('blue-green-yellow', { nimbus });
  const placed = components.flatMap(({ id, executors }) =>
    executors.map((executor) => ({ ...executor, component: id })),
  );
  const workers = [...new Set(placed.map(({ port }) => port))].map((port) =>
    placed.filter((executor) => executor.port === port),
  );
  const shape = (executors: readonly { component: string; tasks: readonly number[] }[]) =>
    executors
      .map(({ component, tasks }) => `${component} × ${tasks.length}`)
      .sort()
      .join();
  expect(workers.map(shape)).toEqual(
    blueGreenYellow.plan().workers.map(({ executors }) => shape(executors)),
  );

  await rxstorm('kill', 'blue-green-yellow', '--drain', '0');
  expect((await rxstorm('list')).stdout).toBe('No topologies.\n');
});

test('sums from Kafka to Kafka are exact after the worker is killed, and the group commits', async () => {
  const broker = await startBroker();
  const kafka = await connectTo(broker.address);
  onTestFinished(async () => {
    await kafka.close();
    await broker.stop();
  });
  const [from, to] = [await kafka.createTopic(3), await kafka.createTopic()];
  const messages = numbers(20_000, 7);
  const totals = new Map<unknown, number>();
  const expected = messages.map(
    ({ key, value }) =>
      `${String(key)} ${totals.set(key, (totals.get(key) ?? 0) + Number(value)).get(key)}`,
  );
  const written = async () => Number((await kafka.admin.fetchTopicOffsets(to))[0]!.high);
  const committed = async () => (await kafka.committed(from, from)).reduce((a, b) => a + b);

  const params = { broker: broker.address, from, to };
  const { id, components } = await submitTopology(fixture('kafka.mjs'), { nimbus, redis, params });
  const producing = kafka.produce(from, messages);
  await vi.waitUntil(written, { timeout: 200_000, interval: 5 });
  process.kill(cluster.workerPid(id, components[0]!.executors[0]!.port), 'SIGKILL');
  await producing;
  expect(await written()).toBeLessThan(messages.length);
  await until(async () => expect(await committed()).toBe(messages.length));
  const sums = (await kafka.readAll(to)).map(({ value }) => value.replaceAll('"', ''));
  expect(new Set(sums)).toEqual(new Set(expected));
});

test('a Python bolt and a file travel with the topology, and its windows close', async () => {
  const output = join(cluster.home, 'windows.jsonl');
  const options = { nimbus, redis, params: { output } };
  await submitTopology(fixture('python-windows.ts'), options);
  await until(() =>
    expect(jsonLines(output)).toEqual([
      [0, 3],
      [10, 2],
      [20, 1],
    ]),
  );
  await expect(submitTopology(fixture('python-windows.ts'), options)).rejects.toMatchObject({
    code: 'TOPOLOGY_EXISTS',
  });
});

test('a component that cannot start gives its own error, and the topology is removed', async () => {
  const params = { input: '/no/such/text.txt', output: join(cluster.home, 'unused.jsonl') };
  const submitted = submitTopology(fixture('word-count.mjs'), {
    nimbus,
    redis,
    params,
    name: 'broken',
    workers: 1,
  });
  await expect(submitted).rejects.toMatchObject({
    code: 'START_FAILED',
    component: 'lines',
    message: expect.stringContaining('there is no file /no/such/text.txt'),
  });
  await expect(topologyStatus('broken', { nimbus })).rejects.toMatchObject({
    code: 'NO_SUCH_TOPOLOGY',
  });
});

test('a bolt of ours runs inside a Java topology', async () => {
  const output = join(cluster.home, 'shouted.jsonl');
  const jar = compile([fixture('Shouting.java')]);
  await run('java', cluster.stormJar(jar, 'Shouting', fileURLToPath(fixture('shout.mjs')), output));
  await until(() => expect(jsonLines(output)).toEqual(['CAFÉ', 'AU', 'LAIT', 'acked first']));
});

test('only the latest process of a task can write its state', async () => {
  const client = await RedisLink.connect(redis);
  onTestFinished(() => client.close());
  const [former, latest] = [new RedisStore(client, 'fenced'), new RedisStore(client, 'fenced')];
  await former.open();
  await former.commit([
    ['owner', new Map([[1n, new Date(0)]])],
    ['gone', 1],
  ]);
  await latest.open();
  await latest.commit([['gone', undefined]]);
  await expect(former.commit([['late', 1]])).rejects.toMatchObject({ code: 'STORE_LOCKED' });
  expect(await latest.load()).toEqual([['owner', new Map([[1n, new Date(0)]])]]);
});

test('a commit outlasts a short outage of Redis, and a long one names its cause', async () => {
  const sockets: Socket[] = [];
  const relay = createServer((near) => {
    const far = connect(Number(new URL(redis).port), '127.0.0.1');
    sockets.push(near, far);
    near
      .on('error', () => {})
      .pipe(far.on('error', () => {}))
      .pipe(near);
  });
  const cut = () => {
    relay.close();
    for (const socket of sockets) socket.destroy();
  };
  onTestFinished(cut);
  await once(relay.listen(0, '127.0.0.1'), 'listening');
  const { port } = relay.address() as AddressInfo;
  const link = await RedisLink.connect(`redis://127.0.0.1:${port}`);
  onTestFinished(() => link.close());
  const store = new RedisStore(link, 'outage');
  await store.open();

  cut();
  setTimeout(() => relay.listen(port, '127.0.0.1'), 200);
  await store.commit([['kept', 1]]);
  expect(await store.load()).toEqual([['kept', 1]]);
  cut();
  await expect(store.commit([['lost', 1]])).rejects.toMatchObject({
    code: 'STORE_FAILED',
    message: `Redis at 127.0.0.1:${port} failed on outage: connect ECONNREFUSED 127.0.0.1:${port}`,
  });
});
