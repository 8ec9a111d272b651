import { setTimeout as sleep } from 'node:timers/promises';
import { bufferCount, mergeMap, pipe, reduce } from 'rxjs';
import {
  batch,
  countWindow,
  execute,
  isTick,
  join,
  perTask,
  stateful,
  Topology,
  toStream,
  tumblingWindow,
  type Bolt,
  type BoltOptions,
  type DeadLetter,
  type TopologyConfig,
} from 'rxstorm';
import { describe, expect, test, vi } from 'vitest';
import { decodeIds } from '../../lib/storm/task/text.ts';
import { Memory, MiniStorm } from './mini-storm.ts';

const until = (check: () => unknown) => vi.waitFor(check, { timeout: 40_000, interval: 5 });
const range = (length: number) => [...Array(length).keys()];
const into = <T>(list: T[]) => execute((value: T) => void list.push(value));

function seeded(seed: number) {
  return () => (seed = (Math.imul(seed, 1_664_525) + 1_013_904_223) >>> 0) / 2 ** 32;
}

const LATEST = { initial: 0, update: (_: number, n: number) => n, emit: (n: number) => n };
const LINES = range(1500).map((n) => `w${n % 7} w${n % 3} w${n % 7} only${n}`);
const WORDS = LINES.flatMap((line) => line.split(' '));

/** Every "word count" that a right run emits: each word with 1, 2, … up to its total. */
function runningCounts(words: string[]) {
  const counts = new Map<string, number>();
  return new Set(
    words.map((word) => `${word} ${counts.set(word, (counts.get(word) ?? 0) + 1).get(word)}`),
  );
}

function wordCount({ lines = LINES, config = {} as TopologyConfig, tasks = 3 } = {}) {
  const seen: string[] = [];
  const ended = { times: 0 };
  const build = () => {
    const topology = new Topology('words', { maxPending: 200, ...config });
    const spout = topology.spout('lines', lines, { executors: 2 });
    const split = execute((line: string) => line.split(' '));
    const words = topology.bolt('split', spout.shuffleGrouping(), split, { executors: 2 });
    const counts = topology.bolt(
      'count',
      words.fieldsGrouping((word) => word),
      stateful({ initial: 0, update: (n) => n + 1, emit: (n, word) => `${word} ${n}` }),
      { executors: tasks },
    );
    const sink = topology.bolt('sink', counts.shuffleGrouping(), into(seen));
    const last = pipe(
      perTask(reduce(() => 0, 0)),
      execute(() => void (ended.times += 1)),
    );
    topology.bolt('end', sink.globalGrouping(), last, { volatile: true });
    return topology;
  };
  return {
    build,
    seen,
    finished: (times = 1) => until(() => expect(ended.times).toBeGreaterThanOrEqual(times)),
  };
}

describe('without faults', () => {
  test('each value passes once, in batches', async () => {
    const { build, seen, finished } = wordCount();
    const storm = new MiniStorm(build);
    await finished();
    expect(seen).toHaveLength(WORDS.length);
    expect(new Set(seen)).toEqual(runningCounts(WORDS));
    expect(storm.batches.get('split')).toBeLessThan(WORDS.length / 5);
    expect([...storm.errors, ...storm.logs]).toEqual([]);
  });

  test('groupings, named streams and direct emits reach the tasks that they reach locally', async () => {
    const build = (seen: string[]) => {
      const topology = new Topology('routes');
      const numbers = topology.spout('numbers', range(30));
      const fork = topology.bolt('fork', numbers.shuffleGrouping(), (input, { taskIds }) =>
        input.pipe(
          execute((n) => [n, toStream('odd', -n), toStream('named', n, taskIds.named![n % 3])]),
        ),
      );
      const inputs = {
        fields: fork.fieldsGrouping((n) => ({ digit: n % 10 })),
        all: fork.allGrouping(),
        global: fork.globalGrouping(),
        direct: fork.directGrouping((n, count) => (n >> 2) % count),
        custom: fork.customGrouping((n) => (n % 2 ? [0, 2] : [])),
        stream: fork.stream('odd').fieldsGrouping((n) => n),
        named: fork.stream('named').directGrouping(),
      };
      for (const [id, input] of Object.entries(inputs)) {
        const note = execute(
          (n: number, { taskIndex }) => void seen.push(`${id} ${taskIndex} ${n}`),
        );
        topology.bolt(id, input, note, { executors: 3 });
      }
      return topology;
    };
    const [local, remote]: [string[], string[]] = [[], []];
    await build(local).run().done;
    const storm = new MiniStorm(() => build(remote), null);
    await until(() => expect(remote).toHaveLength(local.length));
    expect(remote.sort()).toEqual(local.sort());
    expect(storm.errors).toEqual([]);
  });

  test('values arrive intact, and one that cannot be sent fails alone', async () => {
    const error = Object.assign(new RangeError('far'), { code: 'E_FAR' });
    const values = [
      new Date(5),
      2n ** 70n,
      new Map([[1, new Set(['é\nend\n'])]]),
      Buffer.from('b'),
      error,
      NaN,
      undefined,
    ];
    const [seen, dead]: [unknown[], DeadLetter[]] = [[], []];
    new MiniStorm(() => {
      const topology = new Topology('values', { deadLetter: (letter) => void dead.push(letter) });
      const spout = topology.spout<unknown>('spout', [...values, new URL('a:b'), 'maker']);
      const pass = execute((value: unknown) => [value === 'maker' ? () => 0 : value]);
      topology.bolt(
        'sink',
        topology.bolt('pass', spout.shuffleGrouping(), pass).shuffleGrouping(),
        into(seen),
      );
      return topology;
    });
    await until(() => expect([seen.length, dead.length]).toEqual([values.length, 2]));
    expect(seen).toEqual(values);
    expect(dead).toMatchObject([
      { bolt: 'spout', error: { code: 'UNPORTABLE' } },
      { bolt: 'pass', value: 'maker', error: { code: 'UNPORTABLE' } },
    ]);
  });

  test("a failing bolt is retried in its process, and a dead letter has the spout's value", async () => {
    const [tried, dead, acked]: [string[], DeadLetter[], string[]] = [[], [], []];
    const storm = new MiniStorm(() => {
      const deadLetter = (letter: DeadLetter) => void dead.push(letter);
      const topology = new Topology('retry', { retries: 2, backoff: 1, deadLetter });
      const spout = topology.spout('lines', ['a flaky', 'b bad'], {
        onAck: (line) => acked.push(line),
      });
      const words = topology.bolt(
        'split',
        spout.shuffleGrouping(),
        execute((line) => line.split(' ')),
      );
      const picky = execute((word: string, { attempt }) => {
        tried.push(word);
        if (word === 'bad' || (word === 'flaky' && attempt < 2)) throw new Error('no');
      });
      topology.bolt('picky', words.shuffleGrouping(), picky);
      return topology;
    });
    await until(() => expect(acked).toHaveLength(2));
    expect(tried.sort()).toEqual(['a', 'b', 'bad', 'bad', 'bad', 'flaky', 'flaky']);
    expect(dead).toMatchObject([{ value: 'b bad', input: 'bad', bolt: 'picky', attempts: 3 }]);
    expect(storm.errors).toEqual([]);
  });

  test('without deadLetter, a tuple that is out of retries is reported and never acked', async () => {
    const onAck = vi.fn();
    const storm = new MiniStorm(() => {
      const topology = new Topology('fatal', { retries: 0 });
      const fail = execute(() => Promise.reject(new Error('no way')));
      topology.bolt('bolt', topology.spout('spout', [7], { onAck }).shuffleGrouping(), fail);
      return topology;
    });
    await until(() => expect(storm.errors[0]).toMatch(/bolt: 7 failed after 1 attempt: no way/));
    expect(onAck).not.toHaveBeenCalled();
  });

  test('a batch does not wait for values that the spout cannot send', async () => {
    const written: number[] = [];
    new MiniStorm(() => {
      const topology = new Topology('bulk', { maxPending: 20 });
      const write = batch(
        { size: 1000, time: 3_600_000 },
        async (rows: number[]) => void written.push(...rows),
      );
      topology.bolt('write', topology.spout('rows', range(107)).shuffleGrouping(), write);
      return topology;
    }, null);
    await until(() => expect(written).toEqual(range(107)));
  });

  test('a count window behind a window does not wait for itself', async () => {
    const seen: number[] = [];
    new MiniStorm(() => {
      const topology = new Topology('chain');
      const spout = topology.spout('times', range(40));
      const first = tumblingWindow({ size: 1, timestamp: Number, ...LATEST });
      const times = topology.bolt('first', spout.globalGrouping(), first);
      const second = countWindow({ size: 2, ...LATEST });
      const pairs = topology.bolt('second', times.globalGrouping(), second);
      topology.bolt('sink', pairs.globalGrouping(), into(seen));
      return topology;
    });
    await until(() => expect(seen).toHaveLength(20));
    expect(seen).toEqual(range(20).map((n) => 2 * n + 1));
  });

  test('the answers to ticks are delivered', async () => {
    const seen: number[] = [];
    async function* endless() {
      yield* [1, 2, 3];
      await new Promise(() => {});
    }
    new MiniStorm(() => {
      const topology = new Topology('ticks');
      const spout = topology.spout('spout', endless, { volatile: true });
      const sum = topology.bolt(
        'sum',
        [spout.globalGrouping(), topology.ticks(20)],
        stateful({
          initial: 0,
          update: (total, n) => (isTick(n) ? total : total + n),
          emit: (total, n) => (isTick(n) ? total : undefined),
        }),
      );
      topology.bolt('sink', sum.shuffleGrouping(), into(seen));
      return topology;
    });
    await until(() => expect(seen.at(-1)).toBe(6));
  });
});

describe('with faults', () => {
  /** Crashes a task, loses a batch or times one out, now and then, `count` times in all. */
  function harass(storm: MiniStorm, victims: [string, number][], count: number, chance: number) {
    const random = seeded(Number(process.env.SEED ?? 1) * 7919);
    const done = { count: 0 };
    storm.fault = () => {
      if (done.count >= count || random() > chance) return undefined;
      const kind = done.count++ % (victims.length + 2);
      if (kind < victims.length) setImmediate(() => storm.crash(...victims[kind]!));
      return kind < victims.length ? undefined : kind === victims.length ? 'lose' : 'time out';
    };
    return done;
  }

  test('counts are exact, and every one of them is delivered', async () => {
    const { build, seen, finished } = wordCount();
    const storm = new MiniStorm(build);
    const faults = harass(
      storm,
      [
        ['count', 1],
        ['lines', 0],
        ['sink', 0],
        ['split', 1],
      ],
      12,
      0.02,
    );
    await finished();
    expect(faults.count).toBeGreaterThanOrEqual(6);
    expect(new Set(seen)).toEqual(runningCounts(WORDS));
    expect(storm.errors).toEqual([]);
  });

  test.each(['shuffle', 'partialKey'])(
    'state behind a %s grouping takes each value once',
    async (grouping) => {
      const totals = new Map<string, number>();
      const storm = new MiniStorm(() => {
        const topology = new Topology('partial', { maxPending: 100 });
        const spout = topology.spout('spout', range(1500));
        const parts = topology.bolt(
          'part',
          grouping === 'shuffle' ? spout.shuffleGrouping() : spout.partialKeyGrouping(() => 'hot'),
          pipe(
            stateful({ initial: 0, update: (n) => n + 1, emit: (n) => n }),
            execute(async (n, { taskIndex }) => [[`task ${taskIndex}`, n] as const]),
          ),
          { executors: 3 },
        );
        const most = execute(
          ([task, n]: readonly [string, number]) =>
            void totals.set(task, Math.max(n, totals.get(task) ?? 0)),
        );
        const sink = topology.bolt('sink', parts.shuffleGrouping(), most);
        const last = pipe(
          perTask(reduce(() => 0, 0)),
          execute(() => void totals.set('ended', 0)),
        );
        topology.bolt('end', sink.globalGrouping(), last, { volatile: true });
        return topology;
      });
      const faults = harass(
        storm,
        [
          ['sink', 0],
          ['part', 0],
        ],
        4,
        0.05,
      );
      await until(() => expect(totals.has('ended')).toBe(true));
      expect(faults.count).toBe(4);
      expect(totals.size - 1).toBe(grouping === 'shuffle' ? 3 : 2);
      expect([...totals.values()].reduce((a, b) => a + b)).toBe(1500);
    },
  );

  test('a replay in which a chained bolt emits in another order applies each value once', async () => {
    const seen = new Set<string>();
    const [stumbles, acked] = [new Set(['a']), [] as string[]];
    const storm = new MiniStorm(() => {
      const topology = new Topology('chained', { backoff: 1 });
      const spout = topology.spout('lines', ['a b b c'], { onAck: (line) => acked.push(line) });
      const lookUp = execute((word: string) => {
        if (stumbles.delete(word)) throw new Error('not now');
        return [word];
      });
      const words = topology.bolt(
        'words',
        spout.shuffleGrouping(),
        pipe(
          execute((line) => line.split(' ')),
          lookUp,
        ),
      );
      const count = stateful({
        initial: 0,
        update: (n) => n + 1,
        emit: (n, word: string) => `${word} ${n}`,
      });
      const counts = topology.bolt(
        'count',
        words.fieldsGrouping((word) => word),
        count,
        { tasks: 3 },
      );
      topology.bolt(
        'sink',
        counts.shuffleGrouping(),
        execute((line) => void seen.add(line)),
      );
      return topology;
    });
    const faults = ['time out' as const];
    storm.fault = (to) => (to === 'sink' ? faults.pop() : undefined);
    await until(() => expect(acked).toHaveLength(1));
    expect(faults).toEqual([]);
    expect([...seen].sort()).toEqual(['a 1', 'b 1', 'b 2', 'c 1']);
  });

  test('a join gives the pairs of a local run', async () => {
    const side = (left: boolean) =>
      range(400).map((n) => ({ left, id: n % 90, time: n * 10 + Number(left) }));
    const build = (seen: string[]) => {
      const topology = new Topology('join', { maxPending: 50 });
      const inputs = [true, false].map((left) =>
        topology.spout(`${left}`, side(left)).fieldsGrouping('id'),
      );
      const pairs = topology.bolt(
        'join',
        inputs,
        join({ isLeft: ({ left }) => left, within: 1000, timestamp: 'time' }),
        { tasks: 2 },
      );
      topology.bolt(
        'sink',
        pairs.shuffleGrouping(),
        execute((pair) => void seen.push(JSON.stringify(pair))),
      );
      return topology;
    };
    const [local, remote]: [string[], string[]] = [[], []];
    await build(local).run().done;
    const storm = new MiniStorm(() => build(remote));
    const faults = harass(storm, [['join', 1]], 3, 0.1);
    await until(() => expect([new Set(remote), storm.errors]).toEqual([new Set(local), []]));
    expect(faults.count).toBe(3);
  });

  test('windows behind windows give the results of a local run', async () => {
    const events = range(3000).map((n) => ({ key: n % 5, time: n * 10 }));
    const build = (seen: string[]) => {
      const topology = new Topology('windows', { maxPending: 200 });
      const spout = topology.spout('events', events);
      const seconds = topology.bolt(
        'seconds',
        spout.fieldsGrouping('key'),
        tumblingWindow({
          size: 1000,
          timestamp: 'time',
          initial: 0,
          update: (n) => n + 1,
          emit: (n, { start }) => ({ n, start }),
        }),
        { executors: 2 },
      );
      const tens = topology.bolt(
        'tens',
        seconds.globalGrouping(),
        tumblingWindow({
          size: 5000,
          timestamp: 'start',
          initial: 0,
          update: (sum, { n }) => sum + n,
          emit: (sum, { start }) => `${start} ${sum}`,
        }),
      );
      topology.bolt('sink', tens.shuffleGrouping(), into(seen));
      return topology;
    };
    const [local, remote]: [string[], string[]] = [[], []];
    await build(local).run().done;
    const storm = new MiniStorm(() => build(remote));
    const faults = harass(
      storm,
      [
        ['seconds', 0],
        ['tens', 0],
        ['events', 0],
      ],
      5,
      0.08,
    );
    await until(() => expect([new Set(remote), storm.errors]).toEqual([new Set(local), []]));
    expect(faults.count).toBeGreaterThanOrEqual(4);
  });
});

describe('an output of several inputs', () => {
  const sums = batch({ size: 2 }, (rows: number[]) => [rows.reduce((a, b) => a + b)]);
  const total = stateful({ initial: 0, update: (sum, n: number) => sum + n, emit: (sum) => sum });
  const pairs: Bolt<number, number> = pipe(
    bufferCount(2),
    mergeMap(([first, ...rest]) => {
      const sum = first!.emit(first!.value + (rest[0]?.value ?? 0), rest);
      for (const tuple of [first!, ...rest]) tuple.ack();
      return [sum];
    }),
  );

  /** Adds up 0 to 39 in two steps, and replays the first batch that reaches the sink. */
  function addUp(first: Bolt<number, number>, options: Record<string, BoltOptions> = {}) {
    const [seen, acked]: [number[], number[]] = [[], []];
    const storm = new MiniStorm(() => {
      const topology = new Topology('sums');
      const spout = topology.spout('rows', range(40), { onAck: (n) => acked.push(n) });
      const parts = topology.bolt('parts', spout.shuffleGrouping(), first, options.parts);
      const pass = execute((n: number) => [n]);
      const passed = topology.bolt('pass', parts.shuffleGrouping(), pass);
      const totals = topology.bolt('total', passed.globalGrouping(), total, options.total);
      topology.bolt('sink', totals.shuffleGrouping(), into(seen));
      return topology;
    });
    const faults = ['time out' as const];
    storm.fault = (to) => (to === 'sink' ? faults.pop() : undefined);
    return { storm, seen, acked, faults };
  }

  test('from batch is refused before the upload, if stored state lies behind it', () => {
    expect(() => addUp(sums)).toThrow(
      expect.objectContaining({
        code: 'NOT_ON_STORM',
        message: expect.stringMatching(/^parts: .*batch.*"total".*volatile: true/),
      }),
    );
  });

  test('from a hand-written bolt ends its task before stored state can take it', async () => {
    const { storm, seen, acked } = addUp(pairs);
    await until(() => expect(storm.errors[0]).toMatch(/parts: .*anchored.*"total"/));
    expect([seen, acked]).toEqual([[], []]);
  });

  test.each([
    ['batch', 'parts', sums],
    ['batch', 'total', sums],
    ['a hand-written bolt', 'parts', pairs],
  ])('from %s passes if "%s" is volatile', async (_, id, first) => {
    const { storm, seen, acked } = addUp(first, { [id]: { volatile: true } });
    await until(() => expect(acked).toHaveLength(40));
    expect(Math.max(...seen)).toBeGreaterThanOrEqual(780);
    expect(storm.errors).toEqual([]);
  });

  test('is applied once if its own bolt stores state', async () => {
    const kept = stateful({ initial: 0, update: (n) => n + 1, emit: (_, n: number) => n });
    const { storm, seen, faults } = addUp(pipe(kept, sums));
    await until(() => expect(Math.max(...seen)).toBeGreaterThanOrEqual(780));
    expect([Math.max(...seen), faults, storm.errors]).toEqual([780, [], []]);
  });
});

describe('a batch behind state in the same bolt', () => {
  const kept = stateful({ initial: 0, update: (n) => n + 1, emit: (_, n: number) => n });
  const grouped = pipe(
    kept,
    batch({ size: 10 }, async (rows: number[]) => rows),
  );
  const countBy = (size: number) =>
    tumblingWindow({
      size,
      timestamp: (time: number) => time,
      initial: 0,
      update: (n) => n + 1,
      emit: (n, { start }) => `${start} ${n}`,
    });
  const endless = (values: number[]) =>
    async function* () {
      yield* values;
      await new Promise(() => {});
    };

  test('holds the spout back for a slow bolt behind it', async () => {
    const counts = { acked: 0, done: 0, ahead: 0 };
    new MiniStorm(() => {
      const topology = new Topology('slow', { maxPending: 100 });
      const onAck = () => (counts.ahead = Math.max(counts.ahead, ++counts.acked - counts.done));
      const spout = topology.spout('rows', range(1000), { onAck });
      const rows = topology.bolt('grouped', spout.globalGrouping(), grouped);
      const write = execute(() => sleep(1).then(() => void (counts.done += 1)));
      topology.bolt('write', rows.globalGrouping(), write);
      return topology;
    });
    await until(() => expect(counts.acked).toBe(1000));
    expect(counts.ahead).toBeLessThanOrEqual(0);
  });

  test('lets a window behind it close while two inputs stay open', async () => {
    const seen: string[] = [];
    const storm = new MiniStorm(() => {
      const topology = new Topology('before', { maxPending: 100 });
      const inputs = ['a', 'b'].map((id) =>
        topology.spout(id, endless(range(350)), { volatile: true }).globalGrouping(),
      );
      const rows = topology.bolt('grouped', inputs, grouped);
      const counts = topology.bolt('window', rows.globalGrouping(), countBy(100));
      topology.bolt('sink', counts.globalGrouping(), into(seen));
      return topology;
    });
    await until(() => expect(seen.length + storm.errors.length).toBeGreaterThanOrEqual(3));
    expect([seen, storm.errors]).toEqual([['0 200', '100 200', '200 200'], []]);
  });

  test('in a fast task does not make the values of a slow one late', async () => {
    const seen: string[] = [];
    const storm = new MiniStorm(() => {
      const topology = new Topology('uneven', { maxPending: 200 });
      const input = topology.spout('times', range(600)).fieldsGrouping((n) => n % 7);
      const uneven = batch({ size: 50 }, (rows: number[], { taskIndex }) =>
        sleep(20 * taskIndex, rows),
      );
      const rows = topology.bolt('uneven', input, pipe(kept, uneven), { tasks: 2 });
      const counts = topology.bolt('window', rows.globalGrouping(), countBy(5));
      topology.bolt('sink', counts.globalGrouping(), into(seen));
      return topology;
    });
    await until(() => expect(seen.length === 120 || storm.errors.length > 0).toBe(true));
    expect([seen, storm.errors]).toEqual([range(120).map((n) => `${5 * n} 5`), []]);
  });

  test('with no state does not make the values of a lagging spout late', async () => {
    const seen: string[] = [];
    const storm = new MiniStorm(() => {
      const topology = new Topology('apart', { maxPending: 50 });
      const spouts = [0, 10_000].map((start) =>
        topology
          .spout(
            `from ${start}`,
            range(300).map((n) => start + n),
          )
          .globalGrouping(),
      );
      const slow = batch({ size: 40, time: 20 }, (rows: number[]) => sleep(5, rows));
      const rows = topology.bolt('rows', spouts, slow);
      const counts = topology.bolt('window', rows.globalGrouping(), countBy(10), {
        volatile: true,
      });
      topology.bolt('sink', counts.globalGrouping(), into(seen));
      return topology;
    });
    await until(() => expect(seen.length === 60 || storm.errors.length > 0).toBe(true));
    const windows = [0, 10_000].flatMap((start) => range(30).map((n) => `${start + 10 * n} 10`));
    expect([seen, storm.errors]).toEqual([windows, []]);
  });

  test('between two windows gives each result once, through faults', async () => {
    const seen: string[] = [];
    const storm = new MiniStorm(() => {
      const topology = new Topology('between', { maxPending: 200 });
      const spout = topology.spout('times', range(3000));
      const start = execute((result: string) => [Number.parseInt(result)]);
      const starts = topology.bolt('tens', spout.globalGrouping(), pipe(countBy(10), start));
      const rows = topology.bolt('grouped', starts.globalGrouping(), grouped);
      const counts = topology.bolt('window', rows.globalGrouping(), countBy(500));
      topology.bolt('sink', counts.globalGrouping(), into(seen));
      return topology;
    });
    const faults = ['crash', 'lose', 'time out', 'crash', 'lose'] as const;
    let passed = 0;
    storm.fault = (to) => {
      const fault = to === 'window' && ++passed % 3 === 0 ? faults[passed / 3 - 1] : undefined;
      if (fault !== 'crash') return fault;
      setImmediate(() => storm.crash('grouped'));
      return undefined;
    };
    const expected = new Set(range(6).map((n) => `${n * 500} 50`));
    await until(() => expect(new Set(seen).size + storm.errors.length).toBeGreaterThanOrEqual(6));
    expect([new Set(seen), storm.errors]).toEqual([expected, []]);
    expect(passed).toBeGreaterThanOrEqual(3 * faults.length);
  });
});

describe('the store', () => {
  test('a bolt whose input had ended restarts when a spout reads more', async () => {
    const [rows, seen] = [[1], [] as number[]];
    const storm = new MiniStorm(() => {
      const topology = new Topology('grown');
      const sum = pipe(perTask(reduce((a: number, b: number) => a + b)), into(seen));
      topology.bolt('sum', topology.spout('rows', rows).globalGrouping(), sum, { volatile: true });
      return topology;
    });
    await until(() => expect(seen).toEqual([1]));
    rows.push(2, 3);
    storm.crash('rows');
    await until(() => expect(storm.errors[0]).toMatch(/sum: its input had ended/));
    storm.crash('sum');
    await until(() => expect(seen).toEqual([1, 5]));
  });

  test('a window closes while its input stays open', async () => {
    const seen: string[] = [];
    async function* events() {
      yield* [1000, 1500, 2100, 3200];
      await new Promise(() => {});
    }
    new MiniStorm(() => {
      const topology = new Topology('open');
      const spout = topology.spout('events', events, { volatile: true });
      const window = tumblingWindow({
        size: 1000,
        timestamp: (time: number) => time,
        initial: 0,
        update: (n) => n + 1,
        emit: (n, { start }) => `${start} ${n}`,
      });
      topology.bolt(
        'sink',
        topology.bolt('window', spout.globalGrouping(), window).shuffleGrouping(),
        into(seen),
      );
      return topology;
    });
    await until(() => expect(seen).toEqual(['1000 2', '2000 1']));
  });

  test('a topology that is submitted again goes on from its state and position', async () => {
    const memory = new Memory();
    const first = wordCount({ lines: LINES.slice(0, 1000) });
    const storm = new MiniStorm(first.build, memory);
    await first.finished();
    storm.stop();
    const ledgers = [...memory.stores.values()]
      .flatMap((records) => [...records])
      .filter(([id]) => /^ledger \d/.test(id));
    const recorded = ledgers.reduce(
      (sum, [, entry]) => sum + decodeIds((entry as { ids: string }).ids)[0].length,
      0,
    );
    expect(recorded).toBeLessThanOrEqual(2 * 250 * 4);

    const second = wordCount();
    new MiniStorm(second.build, memory);
    await second.finished();
    expect(second.seen).toHaveLength(500 * 4);
    expect(new Set([...first.seen, ...second.seen])).toEqual(runningCounts(WORDS));
  });

  test('state that was kept by another number of tasks is refused', async () => {
    const memory = new Memory();
    const first = wordCount({ lines: ['a'] });
    const before = new MiniStorm(first.build, memory);
    await first.finished();
    before.stop();
    const storm = new MiniStorm(wordCount({ tasks: 4 }).build, memory);
    await until(() =>
      expect(storm.errors[0]).toMatch(/count: Redis has the state of 3 tasks.* now 4 tasks/),
    );
  });

  test('a long log of changes is replaced by the state, which survives a crash', async () => {
    const seen: number[] = [];
    const storm = new MiniStorm(() => {
      const topology = new Topology('long', { maxPending: 8000 });
      const spout = topology.spout('numbers', range(300_000));
      const count = stateful({
        initial: 0,
        update: (n) => n + 1,
        emit: (n, value) => (value >= 292_000 ? n : undefined),
      });
      const counts = topology.bolt(
        'count',
        spout.fieldsGrouping((n) => n % 10_000),
        count,
      );
      topology.bolt('sink', counts.shuffleGrouping(), into(seen));
      return topology;
    });
    const records = () => storm.memory!.stores.get('count#0');
    let [compacted, crashed] = [false, false];
    storm.fault = () => {
      if (compacted && !crashed && !records()!.has('page 0')) {
        crashed = true;
        setImmediate(() => storm.crash('count'));
      }
      compacted ||= records()?.has('page 0') === true;
      return undefined;
    };
    await until(() => expect(seen.length).toBeGreaterThanOrEqual(8000));
    expect(crashed).toBe(true);
    expect(new Set(seen)).toEqual(new Set([30]));
  });
});
