import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import {
  delay,
  firstValueFrom,
  lastValueFrom,
  mergeMap,
  NEVER,
  pipe,
  scan,
  Subject,
  toArray,
} from 'rxjs';
import { execute, perTask, stateful, Topology } from 'rxstorm';
import { jsonLines } from 'rxstorm/files';
import { shellBolt } from 'rxstorm/multilang';
import { describe, expect, it, vi } from 'vitest';
import { fixture, recorder } from '../multilang/support.ts';
import { scratch } from './counting.ts';
import { MemoryStore } from './memory-store.ts';

const count = stateful({ initial: 0, update: (n) => n + 1, emit: (n, word) => word + n });
const outputs = (run) => lastValueFrom(run.output('count').pipe(toArray()));
const checkpoints = (run, more = 2) =>
  firstValueFrom(run.metrics).then(({ checkpoint }) =>
    vi.waitFor(
      async () =>
        expect((await firstValueFrom(run.metrics)).checkpoint?.count).toBeGreaterThanOrEqual(
          (checkpoint?.count ?? 0) + more,
        ),
      { timeout: 30_000, interval: 5 },
    ),
  );

function counting(
  source,
  {
    before = execute((word) => [word]),
    bolt = count,
    tasks = 2,
    spout = {},
    group = 'fieldsGrouping',
  } = {},
) {
  const topology = new Topology('t');
  const words = source ? topology.spout('words', source, spout) : topology.input('words', spout);
  const passed = topology.bolt('before', words.shuffleGrouping(), before);
  topology.bolt(
    'count',
    passed[group]((word) => word),
    bolt,
    { tasks },
  );
  return topology;
}

describe('a checkpoint', () => {
  it.each([
    [
      'running',
      execute((word) => (word === 'b' ? new Promise(() => {}) : [word])),
      execute((word) => [word]),
    ],
    ['in a stock operator', delay(1e6), delay(1)],
  ])('saves a tuple that is stuck %s, and a restart finishes it', async (_, before, mended) => {
    const store = new MemoryStore();
    const first = counting(['a', 'b', 'a'], { before }).run({ store, checkpointInterval: 1 });
    const early = outputs(first);
    await checkpoints(first);
    await first.kill();
    const late = await outputs(counting(['a', 'b', 'a'], { before: mended }).run({ store }));
    expect([...(await early), ...late].map(String).sort()).toEqual(['a1', 'a2', 'b1']);
  });

  it("gives a shell bolt's unfinished tuples to the next run's child", async () => {
    const store = new MemoryStore();
    const options = { outputFields: ['word'], logger: recorder().logger };
    const child = (...args) =>
      pipe(
        shellBolt(process.execPath, args, options),
        execute(({ word }) => [word]),
      );
    const first = counting(['a b'], { before: child('-e', 'process.stdin.resume()') }).run({
      store,
      checkpointInterval: 1,
    });
    await checkpoints(first, 3);
    await first.kill();
    const second = counting(['a b'], { before: child(fixture('bolt.mjs'), 'split') }).run({
      store,
    });
    expect(await outputs(second)).toEqual(['a1', 'b1']);
  });

  it('frees maxPending at once, and acks only what is stored', async () => {
    const store = new MemoryStore();
    let release;
    const commit = store.commit.bind(store);
    store.commit = async (changes) => (
      store.commits.length > 1 && (await new Promise((resolve) => (release = resolve))),
      commit(changes)
    );
    const onAck = vi.fn();
    const run = counting(['a', 'b', 'c'], { spout: { maxPending: 1, onAck } }).run({ store });
    const seen = [];
    run.output('count').subscribe((value) => seen.push(value));
    await vi.waitFor(() => expect(release).toBeDefined());
    expect([seen.length, onAck.mock.calls.length]).toEqual([3, 0]);
    release();
    await run.done;
    expect(onAck).toHaveBeenCalledTimes(3);
  });

  it('writes only the keys that changed, and nothing while idle', async () => {
    const [store, source] = [new MemoryStore(), new Subject()];
    const run = counting().run({ store, checkpointInterval: 1, inputs: { words: source } });
    for (let n = 0; n < 100; n++) source.next(`w${n}`);
    await checkpoints(run, 3);
    store.commits.length = 0;
    source.next('w7');
    await checkpoints(run, 5);
    await run.kill();
    expect(store.commits).toMatchObject([
      [
        ['journal/1', [{ keys: ['w7'] }]],
        ['progress', {}],
      ],
    ]);
  });

  it('folds its journal into one record for each key', async () => {
    const store = new MemoryStore();
    async function* words() {
      for (let n = 0; n < 70; n++) {
        const commits = store.commits.length;
        yield n === 0 ? 'once' : 'often';
        while (store.commits.length === commits)
          await new Promise((resolve) => setTimeout(resolve));
      }
    }
    await counting().run({ store, checkpointInterval: 1, inputs: { words: words() } }).done;
    expect(store.records.size).toBeLessThan(20);
    const again = counting().run({ store, inputs: { words: ['once', 'often'] } });
    expect(await outputs(again)).toEqual(['once2', 'often70']);
  });

  it('warns while a hand-written bolt holds tuples that cannot be saved', async () => {
    const logger = { debug() {}, info() {}, error() {}, warn: vi.fn() };
    const before = mergeMap((tuple) => (tuple.emit(tuple.value), tuple.ack(), NEVER));
    const store = new MemoryStore();
    const run = counting(['a'], { before }).run({ store, checkpointInterval: 1, logger });
    await vi.waitFor(
      () =>
        expect(logger.warn).toHaveBeenCalledWith(expect.stringContaining('before holds tuples')),
      { timeout: 30_000 },
    );
    await run.kill();
    // The manifest, and where the spout began.
    expect(store.commits).toMatchObject([[['manifest', {}]], [['progress', { tuples: [] }]]]);
  });
});

describe('a restart', () => {
  it('divides keyed state among another number of tasks', async () => {
    const store = new MemoryStore();
    const words = ['a', 'b', 'c', 'd', 'e'];
    for (const [round, tasks] of [
      [1, 2],
      [2, 5],
      [3, 1],
    ]) {
      const counts = await outputs(
        counting(undefined, { tasks }).run({ store, inputs: { words } }),
      );
      expect(counts).toEqual(words.map((word) => `${word}${round}`));
    }
    await counting(undefined, { tasks: 1 }).run({ store, inputs: { words: [] } }).done;
    expect(store.records.size).toBe(words.length + 2);
  });

  it.each([
    ['another grouping', { group: 'partialKeyGrouping' }, 'by partialKey'],
    ['state that is gone', { bolt: execute(() => {}) }, 'keeps []'],
    ['more spout tasks', { spout: { tasks: 2 } }, 'place in the source'],
  ])('refuses %s, and leaves the store alone', async (_, change, text) => {
    const store = new MemoryStore();
    await counting(['a']).run({ store }).done;
    const commits = store.commits.length;
    await expect(counting(['a'], change).run({ store }).done).rejects.toMatchObject({
      code: 'TOPOLOGY_CHANGED',
      message: expect.stringContaining(text),
    });
    expect(store.commits).toHaveLength(commits);
  });

  it('refuses a format from the future', async () => {
    const store = new MemoryStore();
    store.records.set('manifest', { format: 2 });
    await expect(counting(['a']).run({ store }).done).rejects.toMatchObject({
      code: 'STORE_FORMAT',
    });
  });
});

it.each([
  ['CANNOT_REWIND', 'words', () => counting(new Set(['a']))],
  ['VOLATILE_STATE', 'count', () => counting(['a'], { bolt: perTask(scan((n) => n + 1, 0)) })],
  [
    'UNSAVABLE_STATE',
    'count',
    () => counting(['a'], { bolt: stateful({ initial: {}, update: () => ({ f() {} }) }) }),
  ],
])('%s is refused by name', async (code, component, build) => {
  await expect(build().run({ store: new MemoryStore() }).done).rejects.toMatchObject({
    code,
    component,
  });
});

it.each([
  ['with', () => ({ store: new MemoryStore() })],
  ['without', () => ({})],
])('a run %s a store ends only once its last bad record is with deadLetter', async (_, options) => {
  const file = join(scratch(), 'bad.jsonl');
  writeFileSync(file, '"a"\n{oops\n');
  const posted = [];
  const deadLetter = async (letter) =>
    posted.push(await new Promise((resolve) => setTimeout(resolve, 20, letter.bolt)));
  await counting(jsonLines(file)).run({ ...options(), deadLetter }).done;
  expect(posted).toEqual(['words']);
});
