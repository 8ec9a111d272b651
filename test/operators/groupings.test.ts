import fc from 'fast-check';
import {
  concat,
  delay,
  finalize,
  from,
  map,
  merge,
  mergeMap,
  Observable,
  of,
  pipe,
  scan,
  share,
  Subject,
  take,
  takeLast,
  tap,
  withLatestFrom,
  type OperatorFunction,
} from 'rxjs';
import {
  ack,
  allGrouping,
  customGrouping,
  directGrouping,
  execute,
  fieldsGrouping,
  globalGrouping,
  hashKey,
  localOrShuffleGrouping,
  noneGrouping,
  partialKeyGrouping,
  perKey,
  replay,
  shuffleGrouping,
  spout,
  type DeadLetter,
  type Pipeline,
  type Tuple,
} from 'rxstorm';
import { describe, expect, test } from 'vitest';
import {
  advance,
  errorOf,
  failOn,
  finish,
  marbles,
  random,
  sleep,
  sorted,
  stormError,
  upTo,
  useVirtualTime,
  valuesOf,
  watch,
} from '../support.ts';

useVirtualTime();

type Group = (tasks: number, pipeline: Pipeline<never, never>) => OperatorFunction<never, never>;

const GROUPINGS: Record<string, Group> = {
  shuffleGrouping,
  localOrShuffleGrouping,
  noneGrouping,
  allGrouping,
  globalGrouping,
  fieldsGrouping: (tasks, pipeline) => fieldsGrouping((value) => value, tasks, pipeline),
  partialKeyGrouping: (tasks, pipeline) => partialKeyGrouping((value) => value, tasks, pipeline),
  directGrouping: (tasks, pipeline) => directGrouping(() => 0, tasks, pipeline),
  customGrouping: (tasks, pipeline) => customGrouping(() => 0, tasks, pipeline),
};

/** What each task receives. Plain values and tuples must be routed alike. */
function route<T>(group: Group, tasks: number, values: T[]): T[][] {
  const [plain, tuples] = [0, 1].map(() => upTo(tasks).map((): T[] => []));
  const onPlain = group(tasks, (source, { taskIndex }) =>
    source.pipe(tap((value) => plain[taskIndex].push(value))),
  );
  const onTuples = group(
    tasks,
    execute((value, { taskIndex }) => void tuples[taskIndex].push(value)),
  );
  expect(watch(from(values).pipe(onPlain)).completed).toBe(true);
  expect(watch(spout(values).pipe(onTuples, ack())).completed).toBe(true);
  expect(tuples).toEqual(plain);
  return plain;
}

const holds = (check: (tasks: number, values: number[]) => void) =>
  fc.assert(
    fc.property(
      fc.integer({ min: 1, max: 20 }),
      fc.array(fc.nat(15), { maxLength: 80, size: 'max' }),
      check,
    ),
    { seed: 2, numRuns: 40 },
  );

describe.each(Object.entries(GROUPINGS))('%s', (name, group) => {
  test('merges its tasks in time, and unsubscribes from its source', () => {
    marbles(({ cold, expectObservable, expectSubscriptions }) => {
      const source = cold('a-b---c---d|');
      const output = source.pipe(group(name === 'allGrouping' ? 1 : 3, delay(3)));
      expectObservable(output, '^-------!').toBe('---a-b--');
      expectSubscriptions(source.subscriptions).toBe('^-------!');
    });
  });

  test('gives each task its own subscription, again for each subscriber, and ends them all', () => {
    const events = [];
    const output = new Subject().pipe(
      group(2, (source, { taskIndex, taskCount }) => {
        events.push(`start ${taskIndex}/${taskCount}`);
        return source.pipe(finalize(() => events.push(`end ${taskIndex}`)));
      }),
    );
    expect(events).toEqual([]);
    for (const _ of upTo(2)) output.subscribe().unsubscribe();
    const once = ['start 0/2', 'start 1/2', 'end 0', 'end 1'];
    expect(events).toEqual([...once, ...once]);
  });

  test('passes on an error of its source or of a task', () => {
    marbles(({ cold, expectObservable }) => {
      expectObservable(cold('--#').pipe(group(2, map(String)))).toBe('--#');
      expectObservable(
        cold('-a--|').pipe(
          group(
            2,
            mergeMap(() => cold('-#')),
          ),
        ),
      ).toBe('--#');
    });
  });

  test.each([0, -1, 1.5, NaN, Infinity, '4', undefined, 1e6])('refuses %s tasks', (tasks) => {
    expect(() => group(tasks, map(String))).toThrow(
      stormError('INVALID_ARGUMENT', `${name}: the task count must be a positive integer`),
    );
  });

  test('refuses a pipeline that is no operator', async () => {
    expect(() => group(2, undefined)).toThrow(stormError('INVALID_ARGUMENT', 'the pipeline'));
    expect(await errorOf(of(1).pipe(group(2, (n) => n * 2)))).toEqual(
      stormError('INVALID_ARGUMENT', /Grouping: .*returned NaN.*map\(/),
    );
  });
});

describe('guarantees', () => {
  test.each(['shuffleGrouping', 'localOrShuffleGrouping', 'noneGrouping'])(
    '%s sends each value once, and counts differ by at most 1',
    (name) =>
      holds((tasks, values) => {
        const received = route(GROUPINGS[name], tasks, values);
        const counts = received.map((each) => each.length);
        expect(Math.max(...counts) - Math.min(...counts)).toBeLessThanOrEqual(1);
        expect(sorted(received.flat())).toEqual(sorted(values));
      }),
  );

  test('fieldsGrouping sends each key to one task, in order', () =>
    holds((tasks, keys) => {
      const values = keys.map((key, n) => ({ key, n }));
      const received = route((...rest) => fieldsGrouping('key', ...rest), tasks, values);
      received.forEach((each, task) =>
        expect(each).toEqual(values.filter(({ key }) => hashKey(key) % tasks === task)),
      );
    }));

  test('fieldsGrouping compares keys by content, whatever the order of properties', () =>
    holds((tasks, keys) => {
      const values = keys.map((n, index) =>
        index % 2
          ? { id: { n, at: new Date(n) }, tag: 'x', n }
          : { n, tag: 'x', id: { at: new Date(n), n } },
      );
      const received = route((...rest) => fieldsGrouping(['id', 'tag'], ...rest), tasks, values);
      const distinct = received.flatMap((each) => [...new Set(each.map(({ n }) => n))]);
      expect(sorted(distinct)).toEqual(sorted([...new Set(keys)]));
    }));

  test('partialKeyGrouping sends each value once, to one of at most two tasks for its key', () =>
    holds((tasks, values) => {
      const received = route(GROUPINGS.partialKeyGrouping, tasks, values);
      expect(sorted(received.flat())).toEqual(sorted(values));
      for (const key of values) {
        expect(received.filter((each) => each.includes(key)).length).toBeLessThanOrEqual(2);
      }
    }));

  test('allGrouping sends every value to every task', () =>
    holds((tasks, values) => {
      expect(route(allGrouping, tasks, values)).toEqual(upTo(tasks).map(() => values));
    }));

  test('globalGrouping sends every value to the lowest task', () =>
    holds((tasks, values) => {
      const expected = upTo(tasks).map((task) => (task === 0 ? values : []));
      expect(route(globalGrouping, tasks, values)).toEqual(expected);
    }));

  test('directGrouping sends each value to the task that is named', () =>
    holds((tasks, values) => {
      const group = (...rest) => directGrouping((n: number, count) => n % count, ...rest);
      const expected = upTo(tasks).map((task) => values.filter((n) => n % tasks === task));
      expect(route(group, tasks, values)).toEqual(expected);
    }));

  test('customGrouping sends each value to the tasks that are picked, even none', () =>
    holds((tasks, values) => {
      const pick = (n, { count }) => upTo(count).filter((task) => task < n);
      const strategy = { prepare: (targets) => (n) => pick(n, targets) };
      const expected = upTo(tasks).map((task) => values.filter((n) => task < n));
      expect(route((...rest) => customGrouping(pick, ...rest), tasks, values)).toEqual(expected);
      expect(route((...rest) => customGrouping(strategy, ...rest), tasks, values)).toEqual(
        expected,
      );
    }));
});

describe('load', () => {
  test('under shuffle, a task that is ten times slower gets well under a quarter', async () => {
    const work = execute(async (_, { taskIndex }) => {
      await sleep(taskIndex === 0 ? 100 : 10);
      return [taskIndex];
    });
    const tasks = await valuesOf(spout(upTo(400)).pipe(shuffleGrouping(4, work), ack()));
    expect(tasks).toHaveLength(400);
    expect(tasks.filter((task) => task === 0).length).toBeLessThan(25);
  });

  test('under shuffle, the one free task among many takes what waits', async () => {
    const work = execute(async (n, { taskIndex }) => {
      await sleep(taskIndex === 150 ? 1 : 10_000);
      return [n];
    });
    const seen = watch(spout(upTo(700)).pipe(shuffleGrouping(200, work), ack()));
    await advance(1000);
    expect(seen.values).toHaveLength(700 - 199 * 2);
  });

  test('a key with half the traffic loads one task under fields, two under partial key', () => {
    const next = random(7);
    const values = upTo(4000).map((n) => (n % 2 ? 'hot' : `key ${Math.floor(next() * 500)}`));
    const busiest = (group) => {
      const received = route(group, 10, values);
      expect(received.flat().sort()).toEqual(values.toSorted());
      return Math.max(...received.map((each) => each.length)) / values.length;
    };
    expect(busiest(GROUPINGS.fieldsGrouping)).toBeGreaterThanOrEqual(0.5);
    expect(busiest(GROUPINGS.partialKeyGrouping)).toBeCloseTo(0.25, 1);
  });
});

describe('tasks', () => {
  test('an endless synchronous source stops once every task has ended', () => {
    let sent = 0;
    const endless = new Observable((subscriber) => {
      while (!subscriber.closed) subscriber.next(sent++);
    });
    const seen = watch(endless.pipe(shuffleGrouping(2, take(2))));
    expect(seen).toMatchObject({ values: [0, 1, 2, 3], completed: true });
    expect(sent).toBe(4);
  });

  test('a task is multicast, so a pipeline can fork its tuples', async () => {
    const fork = (source: Observable<Tuple<number>>) =>
      merge(source.pipe(execute((n) => [n])), source.pipe(execute(async (n) => [-n])));
    const acked = [];
    const values = await valuesOf(
      spout([1, 2], { onAck: (n) => acked.push(n) }).pipe(globalGrouping(1, fork), ack()),
    );
    expect(sorted(values)).toEqual([-2, -1, 1, 2]);
    expect(acked).toEqual([1, 2]);
  });

  test('a task that has ended completes a late subscriber, as a Subject does', async () => {
    const twice = (source) => concat(source.pipe(takeLast(1)), source);
    expect(await valuesOf(of(1, 2).pipe(globalGrouping(1, twice)))).toEqual([2]);
  });

  test('ack() can end the trees inside a task', async () => {
    const acked = [];
    const sum = pipe(
      execute(async (n: number) => [n]),
      ack(),
      scan((a, b) => a + b, 0),
      takeLast(1),
    );
    const source = spout(upTo(6), { maxPending: 2, onAck: (n) => acked.push(n) });
    expect(await valuesOf(source.pipe(directGrouping((n) => n % 2, 2, sum)))).toEqual([6, 9]);
    expect(sorted(acked)).toEqual(upTo(6));
  });

  test('a spout inside a task reads all of its own source', async () => {
    const withLast = (source) => source.pipe(withLatestFrom(spout([1, 2, 3]).pipe(ack())));
    expect(await valuesOf(of('a').pipe(allGrouping(2, withLast)))).toEqual([
      ['a', 3],
      ['a', 3],
    ]);
  });

  test('a shared pipe outlives the grouping that subscribed to it first', async () => {
    const slow = execute(async (n: number) => (await sleep(10), [n]));
    const shared = spout(upTo(5), { maxPending: 1 }).pipe(slow, ack(), share());
    const first = watch(shared.pipe(shuffleGrouping(2, map(String)), take(1)));
    expect(await valuesOf(shared)).toEqual(upTo(5));
    expect(first.values).toEqual(['0']);
  });

  test('a value fed back from the output is routed', () => {
    const input = new Subject<number>();
    const seen = watch(
      input.pipe(
        fieldsGrouping((n) => n % 2, 2, perKey(scan((sum, n) => sum + n, 0))),
        tap((sum) => sum === 1 && input.next(3)),
      ),
    );
    input.next(1);
    expect(sorted(seen.values)).toEqual([1, 4]);
  });

  test('a choice that fails is retried ahead of the later values of its key', async () => {
    const fail = failOn([1]);
    const choose = (n) => (fail(n), 0);
    const inner = directGrouping(
      choose,
      1,
      execute((n) => [n]),
    );
    const output = spout([1, 2, 3]).pipe(
      replay(),
      fieldsGrouping((n) => n % 2, 1, inner),
      ack(),
    );
    expect(await valuesOf(output)).toEqual([2, 1, 3]);
  });
});

describe('bad input', () => {
  const pass = execute((value) => [value]);

  test('a missing key field names the field and the value', async () => {
    const error = await errorOf(of({ user: 1 }).pipe(fieldsGrouping('userId', 2, map(String))));
    expect(error).toEqual(
      stormError('MISSING_FIELD', 'fieldsGrouping: { user: 1 } has no field "userId"'),
    );
  });

  test('a field that holds undefined or null is a key', async () => {
    const values = [{ id: undefined }, { id: null }];
    expect(await valuesOf(from(values).pipe(fieldsGrouping('id', 2, pipe())))).toEqual(values);
  });

  test('a key with no content is refused by name', async () => {
    const output = of({ id: function lookUp() {} }).pipe(fieldsGrouping('id', 2, map(String)));
    expect(await errorOf(output)).toEqual(stormError('INVALID_KEY', 'the key function lookUp'));
  });

  test('a tuple with a bad key is dead-lettered at once, and the others go on', async () => {
    const letters: DeadLetter[] = [];
    const output = spout([{ id: 1 }, {}, { id: 2 }]).pipe(
      replay({ deadLetter: (letter) => letters.push(letter) }),
      fieldsGrouping('id', 2, pass),
      ack(),
    );
    expect(await valuesOf(output)).toEqual([{ id: 1 }, { id: 2 }]);
    expect(letters).toMatchObject([
      { value: {}, bolt: 'fieldsGrouping', attempts: 1, error: stormError('MISSING_FIELD') },
    ]);
  });

  test('data that merely has a __tick field is routed by its key', async () => {
    const values = [
      { id: 1, __tick: 'yes' },
      { id: 2, __tick: true },
    ];
    expect(await valuesOf(from(values).pipe(fieldsGrouping('id', 3, pipe())))).toEqual(values);
  });

  test.each([4, -1, 0.5, NaN, '1', undefined, [0, 4]])('task %j is out of range', async (task) => {
    const expected = stormError('INVALID_TASK', 'for "a". Choose an integer from 0 to 3.');
    expect(await errorOf(of('a').pipe(directGrouping(() => task, 4, pipe())))).toEqual(expected);
    const error = await errorOf(
      spout(['a']).pipe(
        directGrouping(() => task, 4, pass),
        ack(),
      ),
    );
    expect(error.cause).toEqual(expected);
  });

  test.each([[[]], [3], [undefined], [['a', 1]]])('%j is no key selector', (key) => {
    for (const grouping of [fieldsGrouping, partialKeyGrouping]) {
      expect(() => grouping(key, 2, pass)).toThrow(
        stormError('INVALID_ARGUMENT', `${grouping.name}: the key must be a field name`),
      );
    }
  });

  test('a strategy or a choice that is no function is refused', () => {
    expect(() => customGrouping({}, 2, pass)).toThrow(stormError('INVALID_ARGUMENT', 'prepare'));
    expect(() => directGrouping(1, 2, pass)).toThrow(stormError('INVALID_ARGUMENT', 'choose'));
  });

  test('a tuple for a task that has unsubscribed errors the stream unacked', async () => {
    const acked = [];
    const { error } = await finish(
      spout([1, 2], { onAck: (n) => acked.push(n) }).pipe(globalGrouping(2, take(1)), ack()),
    );
    expect(error).toEqual(stormError('TASK_ENDED', 'perTask()'));
    expect(acked).toEqual([1]);
  });
});
