import { execute, Topology } from 'rxstorm';
import { expect, test, vi } from 'vitest';
import { advance, sleep, stormError, useVirtualTime } from '../support.ts';

useVirtualTime();

/** Stops a run at 10 ms, while its generator is making a value that takes `time`. */
async function stopDuring(time: number) {
  const [onAck, onFail, done] = [vi.fn(), vi.fn(), vi.fn(() => Date.now())];
  async function* source() {
    await sleep(time);
    yield 'a';
    yield 'b';
  }
  const topology = new Topology('stop');
  topology.spout('letters', source(), { onAck, onFail });
  const run = topology.run();
  await advance(10);
  void run.stop().then(done);
  await advance(10_000);
  return { acked: onAck.mock.calls, failed: onFail.mock.calls, doneAt: done.mock.results[0].value };
}

test('a stop takes the value that an async generator was about to give', async () => {
  expect(await stopDuring(20)).toMatchObject({ acked: [['a']], failed: [] });
});

test('a stop does not wait for an idle generator, and reports what it gives later', async () => {
  const { acked, failed, doneAt } = await stopDuring(5000);
  expect(doneAt).toBeLessThan(5000);
  expect(acked).toEqual([]);
  expect(failed).toEqual([['a', stormError('DROPPED', 'after the run had been stopped')]]);
});

test('a kill in the middle of a fan-out is no error', async () => {
  const topology = new Topology('kill');
  const values = topology.spout('values', [1]);
  const pass = execute((value) => [value]);
  const first = topology.bolt('first', values.shuffleGrouping(), pass);
  topology.bolt('second', values.shuffleGrouping(), pass);
  const run = topology.run();
  run.output(first).subscribe(() => void run.kill());
  await advance(10);
  await expect(run.done).resolves.toBeUndefined();
});
