import { merge, Subject } from 'rxjs';
import { ack, execute, replay, spout, tumblingWindow } from 'rxstorm';
import { expect, it } from 'vitest';
import { counting, pass, sleep, useVirtualTime, watch } from './support.ts';

useVirtualTime();

/** An input that gives 1000 values in each millisecond, with times that are `step` apart. */
function paced(step: number, start = 0) {
  const input = { read: 0, limit: Infinity };
  function* times() {
    for (;;) yield start + step * input.read++;
  }
  const gate = execute((time: number) => {
    if (input.read > input.limit) return new Promise<never>(() => {});
    return input.read % 1000 === 0 ? sleep(1).then(() => [time]) : [time];
  });
  const tuples = spout(times(), { maxPending: 1 }).pipe(replay({ timeout: Infinity }), gate);
  return Object.assign(input, { tuples });
}

const windows = tumblingWindow({
  size: 1e6,
  timestamp: Number,
  idleTimeout: Infinity,
  ...counting,
});

it('a sparse input waits for a dense one to catch up, and goes on if that stops', async () => {
  const [sparse, dense] = [paced(100), paced(10)];
  const seen = watch(merge(sparse.tuples, dense.tuples).pipe(windows, ack()));
  await pass(150);
  expect(dense.read).toBeGreaterThan(140_000);
  expect(sparse.read - dense.read / 10).toBeLessThan(36_000);
  const before = sparse.read;
  dense.limit = 0;
  await pass(1000);
  expect(sparse.read).toBeGreaterThan(before + 50_000);
  seen.stop();
});

it('an input does not wait for a live one that is behind', async () => {
  const [history, live] = [paced(100, 1e9), new Subject<number>()];
  const seen = watch(merge(history.tuples, spout(live)).pipe(windows, ack()));
  for (let time = 0; time < 80; time++) await pass(1).then(() => live.next(time));
  expect(history.read).toBeGreaterThan(75_000);
  seen.stop();
});

it('a live input does not wait for one that reads history', async () => {
  const [live, history] = [paced(0.001, 1e9), paced(10)];
  const seen = watch(merge(live.tuples, history.tuples).pipe(windows, ack()));
  await pass(80);
  expect(live.read).toBeGreaterThan(75_000);
  seen.stop();
});
