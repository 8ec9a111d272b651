import { firstValueFrom, lastValueFrom, skip, Subject } from 'rxjs';
import { memoryStore } from 'rxstorm/testing';
import { runOnWorkers } from 'rxstorm/workers';
import { describe, expect, it, vi } from 'vitest';

import {
  expectExactCounts,
  fixture,
  outputs,
  range,
  shared,
  sorted,
  start,
} from '../workers/running.ts';

describe('rebalance', () => {
  it('moves state and positions with nothing lost or doubled', async () => {
    const run = await runOnWorkers(fixture('word-count'), {
      workers: 2,
      params: { lines: 1500, delay: 1, config: { maxPending: 5 } },
    });
    const counts = outputs(run, 'count');
    for (const change of [{ workers: 3 }, { workers: 1, executors: { count: 2 } }]) {
      await firstValueFrom(run.output('count').pipe(skip(500)));
      run.deactivate();
      await run.rebalance(change);
      run.activate();
    }
    expect(run.plan.workers.map(({ executors }) => executors.length)).toEqual([5 + 8 + 2]);
    expectExactCounts(await counts, 1500);
  });

  it('refuses to move what perTask holds, and goes on', async () => {
    const source = new Subject();
    const run = await start('opaque', {}, { inputs: { in: source } });
    const sums = outputs(run);
    source.next(1);
    await expect(run.rebalance({ workers: 1 })).rejects.toMatchObject({
      code: 'CANNOT_REBALANCE',
      component: 'out',
    });
    source.next(2);
    source.complete();
    expect(await sums).toEqual([1, 3]);
  });

  it('leaves a generator on its worker', async () => {
    const run = await start('generators');
    const values = outputs(run);
    await expect(run.rebalance({ workers: 1 })).rejects.toThrow('Keep at least 2 workers');
    await run.rebalance({ executors: { out: 1 } });
    await firstValueFrom(run.output('out').pipe(skip(20)));
    await run.stop();
    const second = (await values).filter(([task]) => task === 1).map(([, n]) => n);
    expect(second).toEqual(range(Math.max(1, second.length)));
  });
});

describe("a worker's death", () => {
  it.each(['exit', 'throw', 'heap', 'block'])('by %s is survived', async (how) => {
    const run = await start(
      'death',
      { how, counter: shared(), times: 1 },
      { resourceLimits: { maxOldGenerationSizeMb: 48 } },
    );
    expect(sorted(new Set(await outputs(run)))).toEqual(range(100));
    expect((await lastValueFrom(run.metrics)).restarts).toBe(1);
  });

  it('is blamed on the one tuple that causes it', async () => {
    const deadLetter = vi.fn();
    const run = await start('death', { how: 'exit', counter: shared(), times: 99 }, { deadLetter });
    expect(sorted(new Set(await outputs(run)))).toEqual(range(100).filter((n) => n !== 40));
    expect(deadLetter.mock.calls).toMatchObject([
      [{ value: 40, bolt: 'out', attempts: 2, error: { code: 'WORKER_DIED' } }],
    ]);
  });

  it('ends the run past maxRestarts', async () => {
    const run = await start(
      'death',
      { how: 'exit', counter: shared(), times: 99 },
      { maxRestarts: 1 },
    );
    await expect(run.done).rejects.toMatchObject({
      code: 'WORKER_DIED',
      message: expect.stringContaining('maxRestarts'),
    });
  });

  it.each([
    [2, 'count them twice in the state of "count"'],
    [1, 'held state of "count"'],
  ])('with state on %i workers asks for checkpoints', async (workers, reason) => {
    const run = await start(
      'death',
      { how: 'exit', counter: shared(), times: 1, counted: true },
      { workers },
    );
    await expect(run.done).rejects.toThrow(new RegExp(`${reason}.*checkpoints`));
  });

  it('with checkpoints is blamed on the one tuple too, and state stays exact', async () => {
    const deadLetter = vi.fn();
    const store = memoryStore();
    const params = { how: 'exit', counter: shared(), times: 99, counted: true };
    const run = await start('death', params, { deadLetter, store });
    expect((await outputs(run, 'count')).at(-1)).toBe(99);
    expect(deadLetter.mock.calls).toMatchObject([
      [{ value: 40, input: 40, bolt: 'out', attempts: 2, error: { code: 'WORKER_DIED' } }],
    ]);
  });

  it('with checkpoints and no deadLetter names the value, even one that differs each time', async () => {
    const run = await start('stampedDeath', {}, { store: memoryStore() });
    await expect(run.done).rejects.toMatchObject({
      code: 'TUPLE_FAILED',
      component: 'out',
      value: { n: 40 },
      cause: { code: 'WORKER_DIED' },
    });
  });

  it('with checkpoints gives each of several culprits one letter, in bounded memory', async () => {
    const deadLetter = vi.fn();
    const store = memoryStore();
    const commit = vi.spyOn(store, 'commit');
    const run = await start('culprits', {}, { deadLetter, store, workers: 1 });
    expect(new Set(await outputs(run)).size).toBe(297);
    expect(deadLetter.mock.calls.map(([{ input }]) => input)).toEqual([2, 3, 9]);
    const saved = commit.mock.calls.map(([records]) => new Map(records).get('progress')?.tuples);
    expect(Math.max(...saved.map((tuples) => tuples?.length ?? 0))).toBe(20);
  });

  it('with checkpoints blames no tuple for a tick', async () => {
    const deadLetter = vi.fn();
    const run = await start('tickDeath', {}, { deadLetter, store: memoryStore(), workers: 1 });
    expect(new Set(await outputs(run))).toEqual(new Set(range(5)));
    expect(deadLetter).not.toHaveBeenCalled();
  });

  it('does not starve a bolt that answers only several calls at once', async () => {
    const run = await start('company', { counter: shared() }, { store: memoryStore(), workers: 1 });
    expect(sorted(await outputs(run))).toEqual(range(20));
  });

  it("with checkpoints loses none of the app's input", async () => {
    const options = { inputs: { in: range(90) }, store: memoryStore(), checkpointInterval: 5 };
    const run = await start('fedDeath', { counter: shared(90) }, options);
    expect((await outputs(run)).at(-1)).toBe((89 * 90) / 2);
    expect((await lastValueFrom(run.metrics)).restarts).toBeGreaterThan(0);
  });
});
