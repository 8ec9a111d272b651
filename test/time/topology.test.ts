import fc from 'fast-check';
import { lastValueFrom, of, Subject } from 'rxjs';
import {
  countWindow,
  execute,
  join,
  sessionWindow,
  slidingWindow,
  toStream,
  Topology,
  tumblingWindow,
  type Bolt,
  type Store,
} from 'rxstorm';
import { describe, expect, it, vi } from 'vitest';
import {
  at,
  counting,
  inAnyOrder,
  pass,
  sleep,
  useVirtualTime,
  watch,
  type Event,
} from './support.ts';

useVirtualTime();

function memoryStore() {
  const records = new Map<string, unknown>();
  const store: Store = {
    open: async () => {},
    close: async () => {},
    load: async () => structuredClone([...records]),
    async commit(changes) {
      for (const [id, value] of structuredClone(changes)) {
        if (value === undefined) records.delete(id);
        else records.set(id, value);
      }
    },
  };
  return Object.assign(store, { records });
}

const timed = {
  timestamp: (event: Event) => event.time,
  late: (event: Event) => [toStream('late', event)],
};
const adding = { ...counting, merge: (a: number, b: number) => a + b };
const tumbling = tumblingWindow({ size: 10, ...timed, ...counting });

const kinds: Record<string, Bolt<Event, unknown>> = {
  tumbling: tumblingWindow({ size: 10, lag: 3, ...timed }),
  sliding: slidingWindow({ size: 10, slide: 4, lag: 3, ...timed, ...adding }),
  session: sessionWindow({ gap: 5, lag: 3, ...timed, ...adding }),
  count: countWindow({ size: 4, slide: 2, ...adding }),
  join: join({ isLeft: ({ id }) => id % 2 === 0, within: 6, type: 'left', lag: 3, ...timed }),
};

/** One run that is fed `events`, and then either stopped or told that its input has ended. */
async function runOnce(
  bolt: Bolt<Event, unknown>,
  events: Event[],
  { store = undefined as Store | undefined, tasks = 1, stop = false } = {},
) {
  const topology = new Topology('windows');
  const input = topology.input<Event>('events');
  topology.bolt('windows', input.fieldsGrouping('key'), bolt, { executors: tasks });
  const source = new Subject<Event>();
  const outputs: unknown[] = [];
  const run = topology.run({
    inputs: input.feed(source),
    store,
    onOutput: ({ stream, value }) => void outputs.push(stream === 'late' ? { late: value } : value),
  });
  run.done.catch(() => {});
  await pass(10);
  for (const event of events) source.next(event);
  await pass(10);
  if (stop) void run.stop().catch(() => {});
  else source.complete();
  await pass(10);
  await run.done;
  return outputs;
}

it('sends late values to a stream, counts them, and ignores ticks', async () => {
  const topology = new Topology('late');
  const input = topology.input<Event>('events');
  const windows = topology.bolt(
    'windows',
    [input.fieldsGrouping('key'), topology.ticks(5)],
    tumbling as Bolt<unknown, never>,
    { executors: 2 },
  );
  const source = new Subject<Event>();
  const run = topology.run({ inputs: input.feed(source) });
  const [results, late] = [watch(run.output(windows)), watch(run.output('windows', 'late'))];
  const metrics = lastValueFrom(run.metrics);
  for (const time of [1, 25, 3]) source.next(at(time));
  await pass(20);
  source.complete();
  await pass(20);
  expect(results.values).toMatchObject([
    { start: 0, value: 1 },
    { start: 20, value: 1 },
  ]);
  expect(late.values).toEqual([at(3)]);
  expect(JSON.stringify(await metrics)).toContain('"late":1');
});

it('goes by the spouts and windows that feed a bolt, and by no others', async () => {
  const topology = new Topology('feeders');
  const a = topology.input<Event>('a');
  const b = topology.input<Event>('b');
  const other = topology.input<Event>('other');
  topology.bolt('elsewhere', other.fieldsGrouping('key'), tumbling);
  const first = topology.bolt('first', a.fieldsGrouping('key'), tumbling, { executors: 4 });
  const starts = topology.bolt(
    'starts',
    first.shuffleGrouping(),
    execute(({ start }) => [at(start)]),
  );
  const second = topology.bolt('second', [starts.globalGrouping(), b.globalGrouping()], tumbling);
  const [as, bs] = [new Subject<Event>(), new Subject<Event>()];
  const run = topology.run({ inputs: { a: as, b: bs, other: new Subject() } });
  const seen = watch(run.output(second));
  await pass(1);
  for (const time of [1, 50]) bs.next(at(time));
  as.next(at(2));
  expect(seen.values).toEqual([]);
  as.next(at(10));
  expect(seen.values).toMatchObject([{ start: 0, value: 2 }]);
  await Promise.all([run.kill(), pass(10)]);
  expect(vi.getTimerCount()).toBe(0);
});

it('does not take a deactivated spout for idle', async () => {
  const topology = new Topology('paused');
  const inputs = ['a', 'b'].map((id) => topology.input<Event>(id).fieldsGrouping('key'));
  const windows = topology.bolt('windows', inputs, tumbling);
  const [a, b] = [new Subject<Event>(), new Subject<Event>()];
  const run = topology.run({ inputs: { a, b } });
  const seen = watch(run.output(windows));
  await pass(1);
  a.next(at(100));
  b.next(at(1));
  run.deactivate();
  b.next(at(2));
  b.next(at(10));
  await pass(120_000);
  run.activate();
  await pass(1);
  expect(seen.values).toMatchObject([{ start: 0, value: 2 }]);
  await Promise.all([run.kill(), pass(10)]);
});

describe.each(Object.entries(kinds))('%s, with checkpoints', (name, bolt) => {
  const events = fc
    .array(fc.tuple(fc.constantFrom('a', 'b', 'c'), fc.nat(4), fc.nat(8)), {
      maxLength: 30,
      size: 'max',
    })
    .map((steps) => {
      let now = 0;
      return steps.map(([key, step, behind], id) => at((now += step) - behind, key, id));
    });
  const tasks = fc.integer({ min: 1, max: 4 });

  it('gives the results of one run when stopped and resumed with other task counts', () =>
    fc.assert(
      fc.asyncProperty(events, fc.nat(30), tasks, tasks, async (all, cut, before, after) => {
        const store = memoryStore();
        const first = await runOnce(bolt, all.slice(0, cut), { store, tasks: before, stop: true });
        const second = await runOnce(bolt, all.slice(cut), { store, tasks: after });
        expect(inAnyOrder([...first, ...second])).toEqual(inAnyOrder(await runOnce(bolt, all)));
      }),
      { seed: 7, numRuns: 15 },
    ));

  // The rest is about time.
  if (name === 'count') return;

  it('emits no window again after its input has ended', async () => {
    const store = memoryStore();
    const first = await runOnce(bolt, [at(2), at(4)], { store });
    expect(first).not.toEqual([]);
    expect(await runOnce(bolt, [], { store })).toEqual([]);
    const [late, ...rest] = await runOnce(bolt, [at(4), at(100)], { store, tasks: 3 });
    expect(late).toEqual({ late: at(4) });
    expect(rest).toEqual(await runOnce(bolt, [at(100)]));
  });

  it('applies a value that waited for a retry when the other tasks had ended', async () => {
    const store = memoryStore();
    const outputs: unknown[] = [];
    const all = ['a', 'b', 'c', 'd'].map((key, index) => at(index * 2, key));
    const topology = new Topology('windows', { backoff: 60_000 });
    const input = topology.input<Event>('events');
    topology.bolt('windows', input.fieldsGrouping('key'), bolt, { executors: 8 });
    const unreadable = Object.defineProperty({ ...all[0] }, 'time', {
      enumerable: true,
      get: vi
        .fn(() => 0)
        .mockImplementationOnce(() => {
          throw new Error('not now');
        }),
    });
    const run = topology.run({
      inputs: input.feed(of(unreadable, ...all.slice(1))),
      store,
      onOutput: ({ value }) => void outputs.push(value),
    });
    await pass(5000);
    await Promise.all([run.kill(), pass(10)]);
    const unbroken = await runOnce(bolt, all);
    expect(outputs.length).toBeGreaterThan(0);
    expect(outputs.length).toBeLessThan(unbroken.length);
    outputs.push(...(await runOnce(bolt, [at(5, 'd')], { store, tasks: 8 })));
    expect(inAnyOrder(outputs)).toEqual(inAnyOrder([...unbroken, { late: at(5, 'd') }]));
  });

  it('forgets the keys of ended runs once time has passed them', async () => {
    const size = async (runs: number) => {
      const store = memoryStore();
      for (let i = 0; i < runs; i++) await runOnce(bolt, [at(i * 100, `key ${i}`)], { store });
      await runOnce(bolt, [], { store });
      return store.records.size;
    };
    expect(await size(8)).toBe(await size(3));
  });

  it('forgets the keys that time has passed', async () => {
    const size = async (count: number) => {
      const store = memoryStore();
      const all = Array.from({ length: count }, (_, i) => at(i * 100, `key ${i}`));
      await runOnce(bolt, all, { store, stop: true });
      // The journal names each key that changed, until a start folds it in.
      await runOnce(bolt, [], { store, stop: true });
      return JSON.stringify([...store.records]).length;
    };
    expect(await size(300)).toBeLessThan((await size(3)) * 1.5);
  });
});

it('keeps a session closed that was emitted just before the input ended', async () => {
  const store = memoryStore();
  const sessions = sessionWindow({ gap: 5, ...timed, ...adding });
  await runOnce(sessions, [at(0), at(6, 'b')], { store });
  expect(await runOnce(sessions, [at(7, 'c'), at(4)], { store })).toContainEqual({ late: at(4) });
});

it.each([
  ['tumbling', tumblingWindow<Event, number>({ size: 1000, ...counting }), [0, 0, 0]],
  ['session', sessionWindow<Event, number>({ gap: 1000, ...adding }), [10, 40, 70]],
])('keeps %s windows of arrival time on the clock, run after run', async (_, bolt, starts) => {
  const store = memoryStore();
  for (const start of starts)
    expect(await runOnce(bolt, [at(0)], { store })).toMatchObject([{ start, value: 1 }]);
});

it('closes a saved window of arrival time that fell due while the run was down', async () => {
  const store = memoryStore();
  const windows = tumblingWindow<Event, number>({ size: 1000, ...counting });
  expect(await runOnce(windows, [at(0), at(0)], { store, stop: true })).toEqual([]);
  await pass(5000);
  expect(await runOnce(windows, [], { store, stop: true })).toMatchObject([{ start: 0, value: 2 }]);
});

it('hands a window that fell due while the run was down to the next window in time', async () => {
  const store = memoryStore();
  const load = store.load.bind(store);
  store.load = () => sleep(500).then(load);
  const start = () => {
    const topology = new Topology('chain');
    const input = topology.input<Event>('events');
    const first = topology.bolt(
      'first',
      input.fieldsGrouping('key'),
      tumblingWindow({ size: 1000, ...counting }),
      { executors: 8 },
    );
    const second = topology.bolt(
      'second',
      first.globalGrouping(),
      tumblingWindow({ size: 1000, timestamp: 'start' }),
    );
    const source = new Subject<Event>();
    const run = topology.run({ inputs: input.feed(source), store });
    return { source, run, seen: watch(run.output(second)) };
  };
  const before = start();
  for (const key of ['a', 'b', 'c']) before.source.next(at(0, key));
  await pass(600);
  await Promise.all([before.run.stop(), pass(10)]);
  await pass(5000);
  const after = start();
  await pass(600);
  expect(after.seen.values).toMatchObject([{ start: 0, value: { length: 3 } }]);
  await Promise.all([after.run.kill(), pass(10)]);
});

it('refuses saved windows of another size', async () => {
  const store = memoryStore();
  await runOnce(tumbling, [at(1)], { store, stop: true });
  const resized = runOnce(tumblingWindow({ size: 20, ...timed, ...counting }), [], { store });
  await expect(resized).rejects.toMatchObject({ code: 'WINDOW_CHANGED' });
  expect(await runOnce(tumbling, [], { store })).toMatchObject([{ start: 0, end: 10, value: 1 }]);
});

it('holds time back for a tuple that was saved while it waited for a retry', async () => {
  const store = memoryStore();
  const start = (fails: (attempt: number) => boolean) => {
    const topology = new Topology('retry', { backoff: 5000 });
    const input = topology.input<Event>('events');
    const flaky = execute((event: Event, { attempt }) => {
      if (event.time === 1 && fails(attempt)) throw new Error('not now');
      return [event];
    });
    const checked = topology.bolt('check', input.shuffleGrouping(), flaky);
    const windows = topology.bolt('windows', checked.fieldsGrouping('key'), tumbling);
    const source = new Subject<Event>();
    const run = topology.run({ inputs: input.feed(source), store });
    return { source, run, seen: watch(run.output(windows)) };
  };
  const first = start(() => true);
  for (const time of [1, 2]) first.source.next(at(time));
  await pass(4000);
  await Promise.all([first.run.kill(), pass(10)]);
  const second = start((attempt) => attempt === 1);
  second.source.next(at(50));
  await pass(10_000);
  expect(second.seen.values).toMatchObject([{ start: 0, value: 2 }]);
  await Promise.all([second.run.kill(), pass(10)]);
});
