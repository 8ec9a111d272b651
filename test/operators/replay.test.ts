import { bufferCount, delay, mergeAll, mergeMap, of, pipe, take } from 'rxjs';
import {
  ack,
  batch,
  execute,
  fieldsGrouping,
  perTuple,
  replay,
  shuffleGrouping,
  spout,
  stateful,
} from 'rxstorm';
import { describe, expect, test, vi } from 'vitest';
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

function flaky<T>(values: T[], times = 1) {
  const fail = failOn(values, times);
  return execute((value: T) => (fail(value), [value]), { name: 'flaky' });
}

describe.each(['failure', 'root'] as const)('from %s', (from) => {
  test('the backoff doubles, and other tuples go on meanwhile', () => {
    marbles(({ cold, expectObservable }) => {
      const output = spout(cold('a-b|')).pipe(replay({ backoff: 2, from }), flaky(['a'], 3), ack());
      expectObservable(output).toBe('--b 11ms (a|)');
    });
  });

  test('a poison value is tried three times and dead-lettered; the rest pass once', async () => {
    const [tried, letters] = [[], []];
    const fail = failOn([30], Infinity);
    const output = spout([1, 2, 3, 4, 5]).pipe(
      replay({ retries: 2, from, deadLetter: (letter) => letters.push(letter) }),
      execute((n) => [n * 10]),
      execute(function check(n) {
        tried.push(n);
        fail(n);
        return [n];
      }),
      ack(),
    );
    expect(await valuesOf(output)).toEqual([10, 20, 40, 50]);
    expect(tried).toEqual([10, 20, 30, 40, 50, 30, 30]);
    expect(letters).toEqual([
      {
        value: 3,
        values: [3],
        input: 30,
        bolt: 'execute(check)',
        attempts: 3,
        error: new Error('no 30'),
      },
    ]);
  });

  test('without deadLetter the stream errors, names the option and leaves the value unacked', async () => {
    const acked = [];
    const source = spout([1, 2], { onAck: (n) => acked.push(n) });
    const error = await errorOf(source.pipe(replay({ from }), flaky([1], Infinity), ack()));
    expect(error).toEqual(
      stormError('TUPLE_FAILED', 'flaky: 1 failed after 4 attempts: no 1. Give the deadLetter'),
    );
    expect(error).toMatchObject({ component: 'flaky', value: 1, cause: new Error('no 1') });
    expect(acked).toEqual([2]);
  });

  test('the stream waits for an asynchronous deadLetter, and errors if it fails', async () => {
    const run = (deadLetter) =>
      finish(spout([1]).pipe(replay({ retries: 0, from, deadLetter }), flaky([1]), ack()));
    expect(await run(() => sleep(70))).toMatchObject({ completed: true, endedAt: 70 });
    for (const deadLetter of [() => JSON.parse(''), () => Promise.reject(new Error('full'))]) {
      expect((await run(deadLetter)).error).toEqual(
        stormError('DEAD_LETTER_FAILED', 'stays unacked'),
      );
    }
  });

  test('what a timed-out attempt gives later is discarded', async () => {
    let calls = 0;
    const bolt = execute(async () => {
      const call = ++calls;
      await sleep(call === 1 ? 120 : 40);
      return [call];
    });
    const output = spout([1]).pipe(replay({ timeout: 100, backoff: 0, from }), bolt, ack());
    expect(await valuesOf(output)).toEqual([2]);
  });

  test('100 tuples queued for a serial 1 s bolt do not time out', async () => {
    const fn = vi.fn(() => sleep(1000));
    await valuesOf(spout(upTo(100)).pipe(replay({ from }), execute(fn), ack()));
    expect(fn).toHaveBeenCalledTimes(100);
  });

  test('what a stock bufferCount flushes at the end of input is still retried', async () => {
    const output = spout(upTo(7)).pipe(
      replay({ from }),
      bufferCount(10),
      mergeAll(),
      flaky([3]),
      ack(),
    );
    expect(await finish(output)).toMatchObject({ values: [0, 1, 2, 4, 5, 6, 3], endedAt: 100 });
  });

  test('what a stock take has let through is still retried', async () => {
    const fail = failOn([0]);
    const bolt = execute(async (n: number) => (fail(n), [n]));
    expect(await valuesOf(spout(upTo(9)).pipe(replay({ from }), take(2), bolt, ack()))).toEqual([
      1, 0,
    ]);
  });

  test('a batch with no time limit is flushed and retried at the end of input', async () => {
    const fail = failOn([1]);
    const write = batch({ time: Infinity }, (rows: number[]) => (rows.forEach(fail), rows));
    expect(await valuesOf(spout([1]).pipe(replay({ from }), write, ack()))).toEqual([1]);
  });

  test('unsubscribing cancels the backoff', () => {
    const { subscription } = watch(spout([1]).pipe(replay({ from }), flaky([1]), ack()));
    expect(vi.getTimerCount()).toBe(1);
    subscription.unsubscribe();
    expect(vi.getTimerCount()).toBe(0);
  });
});

test('a tree resumes at the failure, or runs again whole from the root', async () => {
  const run = (from) =>
    valuesOf(
      spout(['a b c']).pipe(
        replay({ from }),
        execute((line) => line.split(' ')),
        flaky(['b']),
        ack(),
      ),
    );
  expect(await run('failure')).toEqual(['a', 'c', 'b']);
  expect(await run('root')).toEqual(['a', 'c', 'a', 'b', 'c']);
});

test('without replay, a failure errors the stream and names replay', async () => {
  expect(await errorOf(spout([1]).pipe(flaky([1]), ack()))).toEqual(
    stormError('TUPLE_FAILED', 'failed after 1 attempt: no 1. Add replay('),
  );
});

test('a timeout names the bolt that held the tuple', async () => {
  const stuck = execute(function geocode() {
    return new Promise<void>(() => {});
  });
  const { error, endedAt } = await finish(spout([1]).pipe(flaky([]), stuck, ack()));
  expect(error.cause).toEqual(stormError('TIMEOUT', 'execute(geocode): timed out after 30000 ms'));
  expect(error.message.match(/geocode/g)).toHaveLength(1);
  expect(endedAt).toBe(30_000);
});

test.each([1, 4])('a retry holds up only its key, at concurrency %i', async (concurrency) => {
  const fail = failOn(['a1'], 2);
  const bolt = execute(async (name: string) => (fail(name), [name]), { concurrency });
  const output = spout(['a1', 'b1', 'a2', 'b2', 'a3']).pipe(
    replay(),
    fieldsGrouping((name) => name[0], 1, bolt),
    ack(),
  );
  expect(await valuesOf(output)).toEqual(['b1', 'b2', 'a1', 'a2', 'a3']);
});

test('each replay rules the bolts after it', async () => {
  const letters = [];
  const until = (retries) =>
    replay({ retries, deadLetter: ({ value, attempts }) => letters.push([value, attempts]) });
  const output = spout([1, 2, 3]).pipe(
    until(1),
    flaky([1], Infinity),
    delay(1),
    until(2),
    flaky([2], Infinity),
    ack(),
  );
  expect(await valuesOf(output)).toEqual([3]);
  expect(letters).toEqual([
    [1, 2],
    [2, 3],
  ]);
});

test('the backoff stops doubling at 5 minutes', async () => {
  const seen = watch(
    spout([1]).pipe(replay({ retries: Infinity, backoff: 200_000 }), flaky([1], 3), ack()),
  );
  await advance(1_000_000);
  expect(seen).toMatchObject({ values: [1], endedAt: 800_000 });
});

test.each(['execute', 'async execute', 'perTuple'])(
  'word counts are exact when %s and the counter each fail one attempt in ten',
  async (kind) => {
    const next = random(11);
    const lines = upTo(500).map(() =>
      upTo(8)
        .map(() => `w${Math.floor(next() ** 2 * 60)}`)
        .join(' '),
    );
    let failures = 0;
    const risk = () => {
      if (next() < 0.1) throw new Error(`failure ${++failures}`);
    };
    const split = (line: string) => (risk(), line.split(' '));
    const bolt = {
      execute: execute(split),
      'async execute': execute(async (line: string) => split(line), { concurrency: 4 }),
      perTuple: perTuple(mergeMap(split)),
    }[kind];
    const count = stateful({
      initial: { count: 0 },
      update(state) {
        state.count++;
        risk();
      },
      emit: ({ count }, word) => [word, count] as const,
    });
    const acked = [];
    const counts = await valuesOf(
      spout(upTo(500), {
        maxPending: 100,
        volatile: true,
        onAck: (index) => acked.push(index),
      }).pipe(
        replay({ retries: 20, backoff: 1 }),
        shuffleGrouping(
          8,
          pipe(
            execute((index) => [lines[index]]),
            bolt,
          ),
        ),
        fieldsGrouping((word) => word, 12, count),
        ack(),
      ),
    );
    const expected = new Map();
    for (const word of lines.join(' ').split(' '))
      expected.set(word, (expected.get(word) ?? 0) + 1);
    expect(new Map(counts)).toEqual(expected);
    expect(counts).toHaveLength(4000);
    expect(sorted(acked)).toEqual(upTo(500));
    expect(failures).toBeGreaterThan(400);
  },
);

test.each([
  [{ retries: -1 }, 'retries must be an integer of 0 or more'],
  [{ backoff: '1s' }, 'backoff must be 0 or more milliseconds, not "1s"'],
  [{ timeout: 0 }, 'or Infinity for no limit, not 0'],
  [{ from: 'start' }, 'from must be "failure" or "root"'],
  [{ deadLetter: [] }, 'deadLetter must be a function'],
  [3, 'the options must be an object'],
])('refuses %j', (options, message) => {
  expect(() => replay(options)).toThrow(stormError('INVALID_ARGUMENT', message));
});

test('refuses plain values', async () => {
  for (const from of ['failure', 'root'] as const) {
    expect(await errorOf(of(1).pipe(replay({ from })))).toEqual(
      stormError('NOT_A_TUPLE', 'replay:'),
    );
  }
});
