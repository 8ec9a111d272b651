import { interval, lastValueFrom, map, NEVER, take, toArray } from 'rxjs';
import { ack, execute, isTick, replay, spout, stateful, Topology, toStream } from 'rxstorm';
import { injectFaults, inVirtualTime, memoryStore, simulate, timeline } from 'rxstorm/testing';
import { describe, expect, test } from 'vitest';

const range = (length) => Array.from({ length }, (_, index) => index);
const sorted = (numbers) => numbers.toSorted((a, b) => a - b);
const figures = (run, id) => run.metrics.components.find(({ component }) => component === id);

/** Sums numbers by their remainder. Its own source must never be opened. */
function sums(config = {}) {
  const topology = new Topology('sums', config);
  const unopened = () => expect.unreachable();
  const numbers = topology.spout('numbers', unopened, { executors: config.settings?.spouts });
  const copy = execute((n) => [n]);
  const copies = topology.bolt('copy', numbers.globalGrouping(), copy);
  const sum = stateful({ initial: 0, update: (s, n) => s + n, emit: (s, _, key) => [key, s] });
  topology.bolt(
    'sum',
    copies.fieldsGrouping((n) => n % 2),
    sum,
    { executors: 2 },
  );
  return topology;
}
const totals = (run) => Object.fromEntries(run.output('sum'));
const inputs = { numbers: range(100) };
const TOTALS = { 0: 2450, 1: 2500 };

describe('inputs and outputs', () => {
  test.each([
    ['an array', range(100)],
    ['an Observable', interval(60_000).pipe(take(100))],
    ['a timeline', timeline(range(100).map((n) => [n * 10, n]))],
    ['a Set', new Set(range(100))],
  ])('%s replaces the source of a spout with several tasks', async (_, numbers) => {
    const run = await simulate(sums({ settings: { spouts: 3 } }), { inputs: { numbers } });
    expect(sorted(run.output('numbers'))).toEqual(range(100));
    expect(totals(run)).toEqual(TOTALS);
  });

  test('promises and ticks run in virtual time, and named streams are recorded', async () => {
    const topology = new Topology('slow');
    const ids = topology.input('ids');
    const slow = execute(async (id) => {
      if (isTick(id)) return [toStream('ticks', id.time)];
      await new Promise((resolve) => setTimeout(resolve, 20_000));
      return [id];
    });
    const load = topology.bolt('load', [ids.shuffleGrouping(), topology.ticks(50_000)], slow);
    const run = await simulate(topology, {
      inputs: {
        ids: interval(1000).pipe(
          take(2),
          map((n) => n + 1),
        ),
      },
    });
    expect(run.emissions.filter(({ component }) => component === 'load')).toEqual([
      { component: 'load', stream: 'default', value: 1, time: 21_000 },
      { component: 'load', stream: 'default', value: 2, time: 41_000 },
    ]);
    const idle = await simulate(topology, { inputs: { ids: NEVER }, stopAt: 120_000 });
    expect(idle.output(load.stream('ticks'))).toEqual([50_000, 100_000]);
    expect(idle.elapsed).toBe(120_000);
  });

  test('realTime uses the real clock', async () => {
    const topology = new Topology('now');
    const now = execute(() => [Date.now()]);
    topology.bolt('now', topology.spout('one', [1]).shuffleGrouping(), now);
    expect((await simulate(topology, { realTime: true })).output('now')[0]).toBeGreaterThan(1e12);
    expect((await simulate(topology, { startTime: 5 })).output('now')).toEqual([5]);
  });
});

describe('faults', () => {
  test.each(['failure', 'root'])('even constant failure passes, with from: %s', async (from) => {
    const faults = { copy: { fail: 0.5, hang: 0.5 }, sum: { fail: 1 } };
    const run = await simulate(sums({ from }), { inputs, faults });
    expect(totals(run)).toEqual(TOTALS);
    expect(figures(run, 'copy').failed).toBe(300);
    expect(figures(run, 'copy').timedOut).toBeGreaterThan(100);
  });

  test('a seed repeats a run, and another seed changes it', async () => {
    const faults = { copy: { fail: 0.3, reorder: 50 } };
    const play = async (seed) => (await simulate(sums(), { inputs, faults, seed })).emissions;
    expect(await play(1)).toEqual(await play(1));
    expect(await play(1)).not.toEqual(await play(2));
  });

  test('delay makes a task slow, and keeps the order', async () => {
    const run = await simulate(sums(), { inputs, faults: { copy: { delay: 1000 } } });
    expect([run.elapsed, run.output('copy')]).toEqual([100_000, range(100)]);
  });

  test('reorder mixes keys, but not the values of one key', async () => {
    const unkeyed = await simulate(sums(), { inputs, faults: { copy: { reorder: 50 } } });
    expect(unkeyed.output('copy')).not.toEqual(range(100));
    expect(sorted(unkeyed.output('copy'))).toEqual(range(100));
    const keyed = await simulate(sums(), { inputs, faults: { sum: { reorder: 50 } } });
    const evens = keyed.output('sum').filter(([key]) => key === 0);
    expect(evens.map(([, sum]) => sum)).toEqual(range(50).map((n) => n * (n + 1)));
  });

  test('duplicate shows a bolt that is not idempotent', async () => {
    const run = await simulate(sums(), { inputs, faults: { sum: { duplicate: 1 } } });
    expect(totals(run)).toEqual({ 0: 4900, 1: 5000 });
  });

  test('poison is dead-lettered only if a real run would do that', async () => {
    const options = { inputs, faults: { sum: { poison: (n) => n === 7 } } };
    await expect(simulate(sums(), options)).rejects.toMatchObject({ code: 'TUPLE_FAILED' });
    const own = [];
    const run = await simulate(sums({ deadLetter: (letter) => own.push(letter) }), options);
    expect(own).toMatchObject([{ value: 7, bolt: 'sum', error: { code: 'INJECTED_FAULT' } }]);
    expect(run.deadLetters).toEqual(own);
    expect((await simulate(sums(), { ...options, deadLetter() {} })).deadLetters).toHaveLength(1);
  });

  test('injectFaults works in a pipe, and shows a missing replay', async () => {
    const flaky = (...first) =>
      inVirtualTime(() =>
        lastValueFrom(
          spout(range(20)).pipe(...first, injectFaults({ fail: 0.5 }), ack(), toArray()),
        ),
      );
    expect(sorted(await flaky(replay()))).toEqual(range(20));
    await expect(flaky()).rejects.toMatchObject({ code: 'TUPLE_FAILED' });
  });
});

describe('crashes', () => {
  const numbers = timeline(range(100).map((n) => [n * 100, n]));

  test('state survives, and outputs since the last checkpoint come again', async () => {
    const run = await simulate(sums(), { inputs: { numbers }, crashAt: [5500, 2500, 99_000] });
    expect(totals(run)).toEqual(TOTALS);
    expect(run.crashes).toBe(2);
    expect(run.output('sum').length).toBeGreaterThan(100);
  });

  test('a store carries state from one simulation to the next', async () => {
    const store = memoryStore();
    await simulate(sums(), { inputs: { numbers: range(10) }, store });
    const run = await simulate(sums(), { inputs, store });
    expect([run.output('sum').length, totals(run)]).toEqual([90, TOTALS]);
  });
});

describe('mistakes', () => {
  test.each([
    [{ inputs, faults: { total: {} } }, 'no component "total"'],
    [{ inputs, faults: { numbers: {} } }, 'Name a bolt'],
    [{ inputs, faults: { sum: { fail: 10 } } }, 'sum: fail must be a number from 0 to 1'],
    [{ inputs, faults: { sum: { delay: [5, 1] } } }, 'delay must be'],
    [{ inputs: { sum: [] } }, 'only a spout has a source'],
    [{ inputs: { numbers: 5 } }, 'numbers: the input must be'],
    [{ inputs: { numbers: NEVER }, crashAt: [1] }, 'Give an array or a timeline()'],
    [{ input: [] }, 'no option "input"'],
  ])('%j is refused', (options, message) =>
    expect(simulate(sums(), options)).rejects.toThrow(message),
  );

  test('an input spout needs values, and a timeline needs order', async () => {
    const topology = new Topology('empty');
    topology.input('clicks');
    await expect(simulate(topology)).rejects.toMatchObject({ code: 'MISSING_INPUT' });
    expect(() =>
      timeline([
        [5, 'a'],
        [4, 'b'],
      ]),
    ).toThrow('a time of 5 ms or later');
  });

  test('a run that stalls says where, and is cleaned up', async () => {
    const topology = new Topology('stuck', { timeout: Infinity });
    let cleaned = false;
    const stuck = execute(() => new Promise(() => {}));
    const cleanup = () => (cleaned = true);
    topology.bolt('call', topology.spout('one', [1]).shuffleGrouping(), stuck, { cleanup });
    await expect(simulate(topology)).rejects.toMatchObject({
      code: 'STALLED',
      message: expect.stringContaining('pending in one, call'),
    });
    expect(cleaned).toBe(true);
  });

  test('an endless spout is refused', async () => {
    const topology = new Topology('endless');
    topology.spout('ones', function* () {
      for (;;) yield 1;
    });
    await expect(simulate(topology)).rejects.toThrow('shorter inputs');
  });
});
