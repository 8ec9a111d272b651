import { lastValueFrom } from 'rxjs';
import { runOnWorkers } from 'rxstorm/workers';
import { describe, expect, it } from 'vitest';
import { expectExactCounts, fixture, outputs, range, start } from './running.ts';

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
