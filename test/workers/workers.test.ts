import { firstValueFrom, lastValueFrom, skip, Subject, toArray } from 'rxjs';
import { runOnWorkers } from 'rxstorm/workers';
import { describe, expect, it, vi } from 'vitest';
import { MemoryStore } from '../checkpoints/memory-store.ts';
import { text } from './fixtures/word-count.mjs';

const fixture = (name) => new URL(`fixtures/${name}.mjs`, import.meta.url);
const logger = { debug() {}, info() {}, warn() {}, error() {} };
const start = (name, params = {}, options = {}) =>
  runOnWorkers(fixture('cases'), { params: { name, ...params }, logger, ...options });
const outputs = (run, component = 'out') => lastValueFrom(run.output(component).pipe(toArray()));
const shared = (length = 1) => new Int32Array(new SharedArrayBuffer(4 * length));
const range = (length) => Array.from({ length }, (_, n) => n);
const sorted = (values) => [...values].sort((a, b) => a - b);

/** Every count of every word, in order: so nothing was lost, doubled or overtaken. */
function expectExactCounts(counts, lines) {
  const seen = new Map();
  for (const { word, count } of counts)
    seen.set(word, (seen.get(word) ?? 0) + (count === (seen.get(word) ?? 0) + 1 ? 1 : NaN));
  const expected = new Map();
  for (const word of text(lines).join(' ').split(' '))
    expected.set(word, (expected.get(word) ?? 0) + 1);
  expect(seen).toEqual(expected);
}

describe.concurrent('on threads', () => {
  it('word count is exact, and the metrics add up', async () => {
    const run = await runOnWorkers(fixture('word-count'), { workers: 3 });
    expectExactCounts(await outputs(run, 'count'), 2000);
    const { components } = await lastValueFrom(run.metrics);
    expect(components.map(({ acked }) => acked)).toEqual([2000, 2000, 20_000]);
  });

  it('values arrive as they would on one thread', async () => {
    const circular = { name: 'loop' };
    circular.self = circular;
    const error = Object.assign(new TypeError('bad', { cause: new Error('why') }), {
      code: 'E_BAD',
    });
    const values = [
      new Date(5),
      2n ** 70n,
      new Map([[{ k: 1 }, new Set([error])]]),
      error,
      Buffer.from('hi'),
      new Float64Array([1.5]),
      -0,
      undefined,
      '\ud83d',
      circular,
    ];
    const received = await outputs(await start('values', {}, { inputs: { in: values } }));
    expect(received).toEqual(values);
    expect(received[3]).toBeInstanceOf(TypeError);
    expect(received[3]).toMatchObject({
      code: 'E_BAD',
      stack: error.stack,
      cause: { message: 'why' },
    });
    expect(Buffer.isBuffer(received[4])).toBe(true);
  });

  it("a value that cannot be sent fails its own tree, in its bolt's name", async () => {
    const letters = [];
    const run = await start('unsendable', {}, { deadLetter: (letter) => letters.push(letter) });
    expect(await outputs(run)).toEqual([0, 4]);
    expect(
      letters.map(({ value, bolt, error }) => `${value} ${bolt} ${error.code}`).sort(),
    ).toEqual(['1 make UNSENDABLE', '2 make UNSENDABLE', '3 make UNSENDABLE']);
  });

  it('local-or-shuffle stays on its thread, and there are two', async () => {
    const hops = await outputs(await start('threads'));
    expect(hops.filter(([from, to]) => from === to)).toHaveLength(200);
    expect(new Set(hops.flat()).size).toBe(2);
  });

  it('an error keeps its code, component and stack', async () => {
    await expect((await start('error')).done).rejects.toMatchObject({
      code: 'TUPLE_FAILED',
      component: 'out',
      cause: { code: 'E_CARD', name: 'RangeError', stack: expect.stringContaining('charge') },
    });
  });

  it('a batch flushes when a spout on another worker waits for it', async () => {
    expect(await outputs(await start('batch'))).toEqual(range(50));
  });

  it('a stock buffer on another worker flushes under replay from the root, and is retried', async () => {
    expect(await outputs(await start('buffered'))).toEqual([1]);
  });

  it('a module that differs or fails in a worker, or has a Subject as a spout, is refused', async () => {
    await expect((await start('mismatch', {}, { workers: 1 })).done).rejects.toMatchObject({
      code: 'GRAPH_MISMATCH',
      message: expect.stringContaining('there'),
    });
    await expect((await start('broken', {}, { workers: 1 })).done).rejects.toThrow(
      'only on the main thread',
    );
    await expect(start('subject')).rejects.toMatchObject({
      code: 'SHARED_SOURCE',
      message: expect.stringContaining('topology.input()'),
    });
  });
});

describe.concurrent('rebalance', () => {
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

describe.concurrent("a worker's death", () => {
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

  it("with checkpoints loses none of the app's input", async () => {
    const options = { inputs: { in: range(90) }, store: new MemoryStore(), checkpointInterval: 5 };
    const run = await start('fedDeath', { counter: shared(90) }, options);
    expect((await outputs(run)).at(-1)).toBe((89 * 90) / 2);
    expect((await lastValueFrom(run.metrics)).restarts).toBeGreaterThan(0);
  });
});
