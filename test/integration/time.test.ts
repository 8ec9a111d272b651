import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import {
  appendFileSync,
  existsSync,
  mkdtempSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import fc from 'fast-check';
import { diskStore } from 'rxstorm/checkpoints';
import { runOnWorkers } from 'rxstorm/workers';
import { expect, it, onTestFinished, vi } from 'vitest';
import { expectedOf, makeLog } from '../examples/access-log.ts';
import * as batch from '../time/batch.ts';
import { makeEvents } from '../time/fixtures/windows.mjs';
import { inAnyOrder, type Event } from '../time/support.ts';

const COUNT = 8000;

function scratch() {
  const folder = mkdtempSync(join(tmpdir(), 'rxstorm-time-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return folder;
}

function expectedOutputs() {
  const events: Event[] = makeEvents(COUNT);
  const sum = (numbers: number[]) => numbers.reduce((a, b) => a + b, 0);
  const summed = (windows: batch.Window[]) =>
    windows.map((each) => ({ ...each, value: sum(each.value) }));
  const keyless = events.map((event) => ({ ...event, key: undefined as never }));
  const side = (parity: number) => events.filter(({ id }) => id % 2 === parity);
  const pairs = batch.pairs(side(0), side(1), 10, 10, true) as number[][];
  const results = Object.entries({
    tumbling: summed(batch.gridWindows(events, 100, 100, 0)),
    sliding: summed(batch.gridWindows(events, 250, 100, 0)),
    sessions: summed(batch.sessions(events, 30)),
    join: pairs.map((pair) => ({ pair, value: pair[0]! })),
    chained: summed(batch.gridWindows(keyless, 300, 300, 0)),
  }).flatMap(([id, values]) => values.map((value) => [`${id} out`, value] as const));
  const total = { count: results.length, value: sum(results.map(([, { value }]) => value)) };
  return inAnyOrder([...results, ['total', total]]);
}

const expected = expectedOutputs();

function crashRun(folder: string, workers: number, tasks: number, dieAfter?: number) {
  const settings = { folder, workers, dieAfter, params: { count: COUNT, tasks } };
  const script = 'test/time/fixtures/crash.mjs';
  return spawnSync(process.execPath, [script, JSON.stringify(settings)], {
    encoding: 'utf8',
    timeout: 100_000,
  });
}

const outputsIn = (folder: string) =>
  readFileSync(join(folder, 'outputs'), 'utf8').trimEnd().split('\n');

it('windows and joins on two workers equal the batch result', () => {
  const folder = scratch();
  expect(crashRun(folder, 2, 3)).toMatchObject({ status: 0, stderr: '' });
  expect(outputsIn(folder).sort()).toEqual(expected);
});

it.each([1, 2])(
  'windows on %i worker(s) survive kill -9, also into other task counts',
  (workers) => {
    const folder = scratch();
    const point = fc.tuple(
      fc.integer({ min: 1, max: 4 }),
      fc.integer({ min: 1, max: expected.length >> 3 }),
    );
    for (const [tasks, dieAfter] of fc.sample(fc.noBias(point), { seed: workers, numRuns: 7 })) {
      expect(crashRun(folder, workers, tasks, dieAfter)).toMatchObject({
        signal: 'SIGKILL',
        stderr: '',
      });
    }
    const last = crashRun(folder, workers, 3);
    expect(last).toMatchObject({ status: 0, stderr: '' });
    expect(Number(last.stdout)).toBeLessThan(expected.length);
    // A result may come again, but a window that was split or counted twice would differ.
    expect([...new Set<string>(outputsIn(folder))].sort()).toEqual(expected);
    expect(crashRun(folder, workers, 2).stdout).toBe('0\n');
  },
);

it('windows go on closing through rebalances and the death of a worker', async () => {
  const folder = scratch();
  const files = ['a', 'b'].map((name) => join(folder, name));
  const poison = join(folder, 'poison');
  for (const file of files) writeFileSync(file, '0\n');
  const totals = new Set<string>();
  const run = await runOnWorkers('test/time/fixtures/followed.mjs', {
    workers: 2,
    params: { files, poison },
    store: diskStore(join(folder, 'state')),
    logger: { ...console, warn() {}, error() {} },
    onOutput: ({ value }) => void totals.add(JSON.stringify(value)),
  });
  onTestFinished(() => run.kill());
  const closed: string[] = [];
  const closeOneMore = async () => {
    const start = closed.length * 10;
    const times = Array.from({ length: 10 }, (_, i) => `${start + i + 1}\n`);
    for (const file of files) appendFileSync(file, times.join(''));
    closed.push(JSON.stringify({ start, end: start + 10, value: 20 }));
    const allAreOut = () => expect([...totals]).toEqual(closed);
    await Promise.race([run.done, vi.waitFor(allAreOut, { timeout: 60_000 })]);
  };
  await closeOneMore();
  for (const workers of [3, 1, 2]) {
    await run.rebalance({ workers });
    await closeOneMore();
  }
  writeFileSync(poison, '');
  await closeOneMore();
  expect(existsSync(poison)).toBe(false);
  await closeOneMore();
  expect([...totals]).toEqual(closed);
});

it('the access log example resumes from the command line', async () => {
  const folder = scratch();
  const text = makeLog(60_000);
  const log = join(folder, 'access.log');
  writeFileSync(log, text);
  const command = ['dist/lib/cli/main.js', 'run', 'examples/access-log/topology.ts', '--quiet'];
  const options = [
    '--param',
    `log=${log}`,
    '--state',
    join(folder, 'state'),
    '--checkpoint-interval',
    '20',
  ];
  const seen = new Set<string>();
  const run = async (workers: number, signal?: NodeJS.Signals) => {
    const child = spawn(process.execPath, [...command, ...options, '--workers', String(workers)], {
      stdio: ['ignore', 'pipe', 'inherit'],
    });
    onTestFinished(() => void child.kill('SIGKILL'));
    const closed = once(child, 'close');
    let lines = 0;
    for await (const line of createInterface(child.stdout)) {
      // A kill can cut the last line short.
      if (line.endsWith('}')) seen.add(line);
      if (++lines === 2000 && signal) child.kill(signal);
    }
    await closed;
    return lines;
  };
  await run(1, 'SIGKILL');
  await run(2, 'SIGINT');
  const all = inAnyOrder(expectedOf(text));
  expect(await run(2)).toBeLessThan(all.length - 1000);
  expect(inAnyOrder([...seen].map((line) => JSON.parse(line).value))).toEqual(all);
});

it.each([[[0]], [[0, 100_000]]])(
  'takes no value for late behind batches on workers, from origins at %j',
  async (starts) => {
    const counts: number[] = [];
    const run = await runOnWorkers('test/time/fixtures/batched.mjs', {
      workers: 2,
      params: { starts, count: 2000 },
      onOutput: ({ value }) => void counts.push(value.value),
    });
    await run.done;
    expect(counts).toEqual(Array(200 * starts.length).fill(6));
  },
);
