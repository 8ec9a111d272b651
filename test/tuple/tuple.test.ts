import {
  bufferCount,
  bufferTime,
  concat,
  concatMap,
  delay,
  filter,
  map,
  merge,
  mergeAll,
  mergeMap,
  of,
  switchMap,
  take,
  tap,
  timer,
} from 'rxjs';
import { ack, execute, fieldsGrouping, replay, spout, stateful, type Tuple } from 'rxstorm';
import { describe, expect, test, vi } from 'vitest';
import {
  errorOf,
  failOn,
  finish,
  marbles,
  naturals,
  sleep,
  sorted,
  stormError,
  upTo,
  useVirtualTime,
  valuesOf,
  watch,
} from '../support.ts';

useVirtualTime();

const pass = execute((value) => [value]);

/** A hand-written bolt that fails a tuple where `check` throws, and else passes it on. */
const checked = (check) =>
  filter((tuple: Tuple<unknown>) => {
    try {
      check(tuple.value);
      return true;
    } catch (error) {
      tuple.fail(error);
      return false;
    }
  });

describe('hand-written bolts', () => {
  const split = mergeMap((line: Tuple<string>) => {
    const words = line.value.split(' ').map((word) => line.emit(word));
    line.ack();
    return words;
  });

  test('a tree stays open until its children are settled', async () => {
    const events = [];
    await valuesOf(
      spout(['a b'], { onAck: (line) => events.push(line) }).pipe(
        split,
        delay(5),
        ack(),
        tap((word) => events.push(word)),
      ),
    );
    expect(events).toEqual(['a', 'b', 'a b']);
  });

  test('a child keeps the key of its anchor', async () => {
    const count = stateful({ initial: 0, update: (n) => n + 1 });
    const bolt = fieldsGrouping(
      (line: string) => line[0],
      1,
      (lines) => lines.pipe(split, count),
    );
    expect(await valuesOf(spout(['a x', 'b', 'a']).pipe(bolt, ack()))).toEqual([1, 2, 1, 3]);
  });

  test('a child with several anchors holds all their trees, and fails them all', async () => {
    const join = map(([first, ...rest]: Tuple<number>[]) => {
      const sum = first.emit(first.value + rest[0].value, rest);
      for (const tuple of [first, ...rest]) tuple.ack();
      return sum;
    });
    const [events, letters] = [[], []];
    const output = spout([1, 2, 3, 4], {
      onAck: (n) => events.push(`ack ${n} at ${Date.now()}`),
      onFail: (n) => events.push(`fail ${n}`),
    }).pipe(
      replay({ retries: 0, deadLetter: (letter) => letters.push(letter) }),
      bufferCount(2),
      join,
      delay(5),
      execute(failOn([7])),
      ack(),
    );
    await valuesOf(output);
    expect(events).toEqual(['ack 1 at 5', 'ack 2 at 5', 'fail 3', 'fail 4']);
    expect(letters).toMatchObject([{ values: [3, 4], input: 7 }]);
  });

  test.each([1, NaN])(
    "a failed tuple of %s comes again, ahead of its key's next",
    async (first) => {
      const bolt = fieldsGrouping((n: number) => n === 2, 1, checked(failOn([first], 2)));
      expect(await valuesOf(spout([first, 2, 3]).pipe(replay(), bolt, ack()))).toEqual([
        2,
        first,
        3,
      ]);
    },
  );

  test('a failed child is made again from its anchor', async () => {
    const output = spout(['a b']).pipe(replay(), split, checked(failOn(['b'])), ack());
    expect(await valuesOf(output)).toEqual(['a', 'a', 'b']);
  });

  test('a tuple that fails after its input has ended is dead-lettered, or errors', async () => {
    const run = (deadLetter) =>
      finish(spout([1]).pipe(replay({ deadLetter }), delay(5), checked(failOn([1])), ack()));
    expect((await run(undefined)).error).toEqual(stormError('TUPLE_FAILED', 'Its input had ended'));
    const deadLetter = vi.fn();
    expect((await run(deadLetter)).completed).toBe(true);
    expect(deadLetter).toHaveBeenCalledOnce();
  });

  test('a tuple that fails in the flush at the end of input is dead-lettered', async () => {
    const deadLetter = vi.fn();
    await valuesOf(
      spout([1]).pipe(
        replay({ deadLetter }),
        bufferCount(2),
        mergeAll(),
        checked(failOn([1])),
        ack(),
      ),
    );
    expect(deadLetter).toHaveBeenCalledOnce();
  });

  test('a serial hand-written bolt does not time out the tuples that queue for it', async () => {
    const slow = concatMap((tuple) => of(tuple).pipe(delay(1000)));
    expect(await valuesOf(spout(upTo(100)).pipe(slow, ack()))).toEqual(upTo(100));
  });

  test('what an expired tuple does later is ignored', async () => {
    let calls = 0;
    const bolt = mergeMap(async (tuple: Tuple<number>) => {
      const call = ++calls;
      await sleep(call === 1 ? 120 : 40);
      const child = tuple.emit(call);
      tuple.ack();
      return child;
    });
    const source = spout([1], { maxPending: 1 });
    expect(await valuesOf(source.pipe(replay({ timeout: 100, backoff: 0 }), bolt, ack()))).toEqual([
      2,
    ]);
  });

  test.each([
    ['acked after it had been acked', (tuple) => (tuple.ack(), tuple.ack())],
    ['failed after it had been acked', (tuple) => (tuple.ack(), tuple.fail())],
    ['passed on after it had been acked', (tuple) => tuple.ack()],
    ['used as an anchor after it had been acked', (tuple) => (tuple.ack(), tuple.emit(2))],
  ])('a tuple that is %s is reported', async (message, misuse) => {
    expect(await errorOf(spout([1]).pipe(tap(misuse), ack()))).toEqual(
      stormError('SETTLED_TWICE', message),
    );
  });
});

describe('stock operators between bolts', () => {
  test('delay and bufferTime carry tuples along', () => {
    marbles(({ cold, expectObservable }) => {
      const between = (...operators) =>
        spout(cold('ab-----c|')).pipe(pass, ...operators, pass, ack());
      expectObservable(between(delay(2))).toBe('--ab-----(c|)');
      expectObservable(between(bufferTime(3), mergeAll())).toBe('---(ab)-(c|)');
    });
  });

  test('bufferTime is not given a tuple while it emits, when it would drop it', async () => {
    const source = spout(upTo(5), { maxPending: 2 });
    expect(await valuesOf(source.pipe(bufferTime(2), mergeAll(), pass, ack()))).toEqual(upTo(5));
    marbles(({ expectObservable }) => {
      const output = spout(['a', 'b', 'c', 'd'], { maxPending: 1 }).pipe(
        bufferTime(2),
        mergeAll(),
        ack(),
      );
      expectObservable(output).toBe('--a-b-c-(d|)');
    });
  });

  test('7 tuples pass a bufferCount(10) at the end of input, with no timeout', async () => {
    const output = spout(upTo(7)).pipe(pass, bufferCount(10), mergeAll(), pass, ack());
    expect(await finish(output)).toMatchObject({ values: upTo(7), endedAt: 0 });
  });

  test('a filter that drops a tuple gets an error with the remedy', async () => {
    const onAck = vi.fn();
    const error = await errorOf(
      spout([1], { onAck }).pipe(
        pass,
        filter(() => false),
        ack(),
      ),
    );
    expect(error).toEqual(
      stormError('TUPLE_FAILED', /the bolt after execute: 1 .*filter.*perTuple\(\)/),
    );
    expect(onAck).not.toHaveBeenCalled();
  });

  test('take stops the spout, and what it let through finishes', async () => {
    const slow = execute(async (n) => (await sleep(5), [n]));
    expect(await valuesOf(spout(naturals()).pipe(take(3), slow, ack()))).toEqual([0, 1, 2]);
  });

  test('spouts can be merged, concatenated and switched to', async () => {
    const acked = [];
    const of2 = (...values) => spout(values, { maxPending: 1, onAck: (n) => acked.push(n) });
    for (const source of [
      merge(of2(0, 1), of2(2, 3)),
      concat(of2(0, 1), of2(2, 3)),
      timer(1).pipe(switchMap(() => of2(0, 1, 2, 3))),
    ]) {
      const fail = failOn([1, 3]);
      const output = source.pipe(
        replay(),
        execute(async (n) => (fail(n), [n])),
        ack(),
      );
      expect(sorted(await valuesOf(output))).toEqual(upTo(4));
      expect(sorted(acked.splice(0))).toEqual(upTo(4));
    }
  });

  test('a spout that was subscribed to late still reports a dropped tuple', async () => {
    const source = timer(1).pipe(switchMap(() => spout([1, 2])));
    const error = await errorOf(
      source.pipe(
        filter(({ value }) => value === 1),
        ack(),
      ),
    );
    expect(error).toEqual(stormError('TUPLE_FAILED', 'filter'));
  });

  test('a spout that was subscribed to late still reports a failed onAck', async () => {
    const source = timer(1).pipe(switchMap(() => spout([1], { onAck: failOn([1]) })));
    const error = await errorOf(
      source.pipe(
        execute(() => sleep(5)),
        ack(),
      ),
    );
    expect(error).toEqual(stormError('SPOUT_FAILED'));
  });

  test('unsubscribing releases the timeouts of tuples that are out', () => {
    const { subscription } = watch(
      spout([1]).pipe(
        filter(() => false),
        ack(),
      ),
    );
    expect(vi.getTimerCount()).toBe(1);
    subscription.unsubscribe();
    expect(vi.getTimerCount()).toBe(0);
  });
});
