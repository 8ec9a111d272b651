import { spawn } from 'node:child_process';
import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { Subject } from 'rxjs';
import { runOnWorkers } from 'rxstorm/workers';
import { expect, it, onTestFinished } from 'vitest';
import { MemoryStore } from '../checkpoints/memory-store.ts';
import { fixture, isRunning, once, recorder, until } from '../multilang/support.ts';

async function start(params: object, options = {}) {
  const { logger, notes } = recorder();
  const counts: Record<string, number> = {};
  const run = await runOnWorkers(fixture('topology.mjs'), {
    workers: 2,
    params: { mode: 'split', deaths: new Int32Array(new SharedArrayBuffer(4)), ...params },
    logger,
    onOutput: ({ value }) => void Object.assign(counts, Object.fromEntries([value as never])),
    ...options,
  });
  onTestFinished(() => run.kill().catch(() => {}));
  async function expectNothingLeft(...others: number[]) {
    expect(notes('pid').length).toBeGreaterThan(0);
    expect(notes('handshake').filter(({ pidDir }) => existsSync(pidDir))).toEqual([]);
    await until(() => ![...notes('pid'), ...others].some(isRunning));
  }
  return { run, counts, notes, expectNothingLeft };
}

const repeat = (line: string, times: number) => Array<string>(times).fill(line);

it('keeps counts exact through the death of a child and of a thread', async () => {
  const lines = [...repeat('a b', 600), 'once:kill c', ...repeat('a', 600), 'die', 'b'];
  const options = { store: new MemoryStore(), checkpointInterval: 20 };
  const { run, counts, expectNothingLeft } = await start({ lines, env: once() }, options);
  await run.done;
  expect(counts).toEqual({ a: 1200, b: 601, c: 1, die: 1 });
  await expectNothingLeft();
});

it('ends the children of a thread that dies, even those that outlast their stdin', async () => {
  const lines = new Subject<string>();
  const options = { workers: 1, inputs: { lines } };
  const { run, counts, expectNothingLeft } = await start({ mode: 'stubborn' }, options);
  lines.next('a');
  await until(() => Object.keys(counts).length === 1);
  lines.next('die');
  await expect(run.done).rejects.toMatchObject({ code: 'WORKER_DIED' });
  await expectNothingLeft(Number(Object.keys(counts)[0]));
});

it('ends the children of threads when a signal ends the process', async () => {
  const args = ['run', fixture('topology.mjs'), '--workers', '2', '--param', 'mode=stubborn'];
  const host = spawn(process.execPath, [
    resolve('dist/lib/cli/main.js'),
    ...args,
    '--param',
    'lines=-',
  ]);
  onTestFinished(() => void host.kill('SIGKILL'));
  let said = '';
  for (const pipe of [host.stdout, host.stderr]) pipe.on('data', (chunk) => (said += chunk));
  const helper = Number(await until(() => /"value":\[(\d+)/.exec(said)?.[1]));
  const [, pid, pidDir] = (await until(() =>
    /"pid":(\d+).*"pidDir":"(.*?)"/.exec(said),
  )) as string[];
  host.kill('SIGHUP');
  await until(() => host.signalCode === 'SIGHUP');
  expect(existsSync(pidDir!)).toBe(false);
  await until(() => !isRunning(Number(pid)) && !isRunning(helper));
});

it.each(['split', 'ackFirst'])('loses nothing across a rebalance: %s', async (mode) => {
  const lines = new Subject<string>();
  const { run, counts, notes, expectNothingLeft } = await start(
    { mode, env: { LAG: '600' } },
    { inputs: { lines } },
  );
  for (const line of repeat('a', 4)) lines.next(line);
  // With ackFirst, the second tuple of each child is now acked and not yet emitted.
  await until(() => counts.a! >= 2);
  await run.rebalance({ workers: 1 });
  for (const line of repeat('a', 2)) lines.next(line);
  lines.complete();
  await run.done;
  expect(counts).toEqual({ a: 6 });
  expect(notes('pid')).toHaveLength(3);
  await expectNothingLeft();
});

it('leaves a shell spout in place in a rebalance, and acks it after checkpoints', async () => {
  const options = { store: new MemoryStore(), checkpointInterval: 20 };
  const params = { script: ['endless'], mode: 'echo' };
  const { run, counts, notes, expectNothingLeft } = await start(params, options);
  await until(() => counts[20]);
  await run.rebalance({ workers: 3 });
  const before = Object.keys(counts).length;
  await until(() => counts[before + 20]);
  await run.stop();
  const ids = Object.keys(counts).map((_, index) => index + 1);
  expect(counts).toEqual(Object.fromEntries(ids.map((id) => [id, 1])));
  const acks = notes('heard')
    .map((text) => JSON.parse(text))
    .filter(({ command }) => command === 'ack');
  expect(acks.map(({ id }) => id).toSorted((a, b) => a - b)).toEqual(ids);
  await expectNothingLeft();
});
