import { Readable } from 'node:stream';
import {
  finalize,
  from,
  Observable,
  of,
  range,
  Subject,
  switchMap,
  take,
  takeLast,
  takeUntil,
  tap,
  timer,
} from 'rxjs';
import { ack, execute, perTask, replay, spout, stateful } from 'rxstorm';
import { describe, expect, test, vi } from 'vitest';
import {
  advance,
  errorOf,
  failOn,
  finish,
  marbles,
  naturals,
  sleep,
  stormError,
  upTo,
  useVirtualTime,
  valuesOf,
  watch,
} from '../support.ts';

useVirtualTime();

const slow = (ms: number) => execute(async (value) => (await sleep(ms), [value]));

describe('sources', () => {
  const SOURCES = {
    'an array': () => [1, 2, 3],
    'a Set': () => new Set([1, 2, 3]),
    'a typed array': () => Uint8Array.of(1, 2, 3),
    'an array-like': () => ({ 0: 1, 1: 2, 2: 3, length: 3 }),
    'a generator': function* () {
      yield* [1, 2, 3];
    },
    'an async generator': async function* () {
      yield* [1, 2, 3];
    },
    'a Node stream': () => Readable.from([1, 2, 3]),
    'a web stream': () => ReadableStream.from([1, 2, 3]),
    'an Observable': () => of(1, 2, 3),
  };

  test.each(Object.entries(SOURCES))('%s', async (_, source) => {
    const acked = [];
    const seen = watch(spout(source(), { onAck: (n) => acked.push(n) }).pipe(ack()));
    await vi.waitUntil(() => seen.completed, { timeout: 30_000, interval: 1 });
    expect(seen.values).toEqual([1, 2, 3]);
    expect(acked).toEqual([1, 2, 3]);
  });

  test('a promise, an empty source, and values that are undefined', async () => {
    expect(await valuesOf(spout(Promise.resolve(1)).pipe(ack()))).toEqual([1]);
    expect(await valuesOf(spout([]).pipe(ack()))).toEqual([]);
    for (const source of [[undefined, null], of(undefined, null)]) {
      expect(await valuesOf(spout(source).pipe(ack()))).toEqual([undefined, null]);
    }
  });

  test('an Observable keeps its timing, and is unsubscribed from', () => {
    marbles(({ cold, expectObservable, expectSubscriptions }) => {
      const source = cold('a-b--c--d|');
      expectObservable(spout(source).pipe(ack()), '^-----!').toBe('a-b--c');
      expectSubscriptions(source.subscriptions).toBe('^-----!');
      expectObservable(spout(cold('a-#')).pipe(ack())).toBe('a-#');
    });
  });

  test('it is cold, and reads again for each subscriber', () => {
    const output = spout([1, 2]).pipe(ack());
    expect([watch(output).values, watch(output).values]).toEqual([
      [1, 2],
      [1, 2],
    ]);
  });

  test("a source's own error passes unchanged", async () => {
    const error = new Error('broken');
    function* sync() {
      yield 1;
      throw error;
    }
    async function* async() {
      yield 1;
      throw error;
    }
    for (const source of [sync(), async()]) {
      expect(await finish(spout(source).pipe(ack()))).toMatchObject({ values: [1], error });
    }
  });
});

describe('backpressure', () => {
  test('an endless generator is never more than maxPending ahead of a 10 ms bolt', async () => {
    let [pulled, acked, lead] = [0, 0, 0];
    function* source() {
      for (;;) {
        lead = Math.max(lead, ++pulled - acked);
        yield pulled;
      }
    }
    await valuesOf(
      spout(source(), { maxPending: 100, onAck: () => acked++ }).pipe(slow(10), ack(), take(300)),
    );
    expect(lead).toBe(100);
  });

  test('acks that arrive inside the emit all count', () => {
    const acked = [];
    const source = spout(upTo(200), { maxPending: 50, onAck: (n) => acked.push(n) });
    expect(
      watch(
        source.pipe(
          execute((n) => [n]),
          ack(),
        ),
      ).completed,
    ).toBe(true);
    expect(acked).toEqual(upTo(200));
  });

  test('with timeouts off, the next tuple follows an ack that takes 10 minutes', async () => {
    const output = spout([1, 2], { maxPending: 1 }).pipe(
      replay({ timeout: Infinity }),
      slow(600_000),
      ack(),
    );
    expect(await finish(output)).toMatchObject({ values: [1, 2], endedAt: 1_200_000 });
  });

  test('a slow onAck holds the spout back too', async () => {
    const seen = watch(spout(upTo(30), { maxPending: 10, onAck: () => sleep(100) }).pipe(ack()));
    expect(seen.values).toHaveLength(10);
    await advance(299);
    expect(seen).toMatchObject({ values: upTo(30), completed: false });
    await advance(1);
    expect(seen.completed).toBe(true);
  });

  test('a long synchronous Observable needs no buffer while the bolts keep up', () => {
    const seen = watch(spout(range(0, 300_000), { maxBuffered: 0 }).pipe(ack(), takeLast(1)));
    expect(seen).toMatchObject({ values: [299_999], completed: true });
  });

  test('an endless iterable lets timers run', async () => {
    vi.useRealTimers();
    for (const bolt of [execute(() => {}), execute(async () => {})]) {
      const seen = watch(spout(naturals()).pipe(bolt, ack(), takeUntil(from(sleep(1)))));
      await vi.waitUntil(() => seen.completed, { timeout: 30_000, interval: 1 });
    }
  });

  test('a value fed back from the output waits for its turn', () => {
    const input = new Subject<number>();
    const seen = watch(
      spout(input).pipe(
        execute((n) => [n, -n]),
        ack(),
        tap((n) => n > 0 && n < 20_000 && input.next(n + 1)),
      ),
    );
    input.next(1);
    expect(seen.values.slice(0, 4)).toEqual([1, -1, 2, -2]);
    expect(seen.values).toHaveLength(40_000);
  });
});

describe('overflow', () => {
  const options = { maxPending: 1, maxBuffered: 2 };

  test('errors by default, and says to pass the array itself', async () => {
    expect(await errorOf(spout(range(0, 9), options).pipe(slow(1), ack()))).toEqual(
      stormError('SPOUT_OVERFLOW', /3 came with 2 values already waiting. Pass the array/),
    );
  });

  test.each([
    ['dropOldest', [0, 4, 5], [1, 2, 3]],
    ['dropNewest', [0, 1, 2], [3, 4, 5]],
  ])('%s tells onFail what it drops', async (overflow, kept, dropped) => {
    const onFail = vi.fn();
    const source = spout(range(0, 6), { ...options, overflow, onFail });
    expect(await valuesOf(source.pipe(slow(1), ack()))).toEqual(kept);
    expect(onFail.mock.calls).toEqual(dropped.map((n) => [n, stormError('DROPPED')]));
  });
});

describe('teardown', () => {
  test('take(5) stops a synchronous endless Observable, whose teardown runs once', () => {
    const teardown = vi.fn();
    const endless = new Observable((subscriber) => {
      for (let n = 0; !subscriber.closed; n++) subscriber.next(n);
      return teardown;
    });
    expect(watch(spout(endless).pipe(ack(), take(5))).values).toEqual(upTo(5));
    expect(teardown).toHaveBeenCalledOnce();
  });

  test('iterators and streams are closed', async () => {
    const closed = [];
    function* sync() {
      try {
        yield* naturals();
      } finally {
        closed.push('sync');
      }
    }
    async function* async() {
      try {
        yield* naturals();
      } finally {
        closed.push('async');
      }
    }
    for (const source of [sync(), async()]) await valuesOf(spout(source).pipe(ack(), take(2)));
    const web = new ReadableStream({ cancel: () => void closed.push('web') });
    const node = new Readable({ read() {} });
    for (const source of [web, node]) watch(spout(source).pipe(ack())).subscription.unsubscribe();
    await advance(0);
    expect(closed).toEqual(['sync', 'async', 'web']);
    expect(node.destroyed).toBe(true);
  });

  test('a generator that itself ends the stream is closed', () => {
    const stop = new Subject<void>();
    const closed = vi.fn();
    function* source() {
      try {
        yield 1;
        stop.next();
        yield 2;
      } finally {
        closed();
      }
    }
    expect(watch(spout(source()).pipe(ack(), takeUntil(stop))).values).toEqual([1]);
    expect(closed).toHaveBeenCalledOnce();
  });

  test('a tree that was cut short is not acked', () => {
    const acked = [];
    const source = spout([1, 2, 3], { onAck: (n) => acked.push(n) });
    expect(
      watch(
        source.pipe(
          execute((n) => [n, n]),
          ack(),
          take(3),
        ),
      ).values,
    ).toEqual([1, 1, 2]);
    expect(acked).toEqual([1]);
  });
});

describe('onAck and onFail', () => {
  test('each value gets one of them, before the stream completes', async () => {
    const events = [];
    await valuesOf(
      spout([1, 2], {
        onAck: (n) => events.push(`ack ${n}`),
        onFail: (n, error) => events.push(`fail ${n}: ${error.message}`),
      }).pipe(
        replay({ retries: 0, deadLetter() {} }),
        execute(failOn([2])),
        ack(),
        finalize(() => events.push('end')),
      ),
    );
    expect(events).toEqual(['ack 1', 'fail 2: no 2', 'end']);
  });

  test('one that throws or rejects errors the stream', async () => {
    for (const onAck of [failOn([1]), async (n) => failOn([1])(n)]) {
      const error = await errorOf(spout([1], { onAck }).pipe(ack()));
      expect(error).toEqual(stormError('SPOUT_FAILED', 'spout: onAck failed: no 1'));
      expect(error.cause).toEqual(new Error('no 1'));
    }
  });

  test('onAck is refused ahead of state in memory when the spout is subscribed late', async () => {
    const onAck = vi.fn();
    const count = stateful({ initial: 0, update: (n) => n + 1 });
    const late = switchMap(() => spout([1, 2], { onAck }));
    expect(await errorOf(timer(1).pipe(late, count, ack()))).toEqual(
      stormError('VOLATILE_STATE', 'stateful keeps state'),
    );
    expect(onAck).not.toHaveBeenCalled();
    const stateBefore = spout(timer(1)).pipe(count, ack(), late, ack());
    expect(await valuesOf(stateBefore)).toEqual([1, 2]);
    expect(onAck).toHaveBeenCalledTimes(2);
  });

  test('onAck is refused ahead of state in memory, unless either is marked volatile', async () => {
    const onAck = vi.fn();
    const count = (volatile) => stateful({ initial: 0, update: (n) => n + 1, volatile });
    for (const bolt of [count(false), perTask(take(1))]) {
      expect(await errorOf(spout([1], { onAck }).pipe(bolt, ack()))).toEqual(
        stormError('VOLATILE_STATE', '{ volatile: true }'),
      );
    }
    expect(onAck).not.toHaveBeenCalled();
    expect(await valuesOf(spout([1], { onAck }).pipe(count(true), ack()))).toEqual([1]);
    expect(await valuesOf(spout([1], { onAck, volatile: true }).pipe(count(false), ack()))).toEqual(
      [1],
    );
  });
});

test.each([
  [[42], 'INVALID_ARGUMENT', 'the source must be an array'],
  [[naturals], 'INVALID_ARGUMENT', 'not function naturals'],
  [[[], { maxPending: 0 }], 'INVALID_ARGUMENT', 'maxPending must be a positive integer'],
  [[[], { overflow: 'drop' }], 'INVALID_ARGUMENT', '"error" or "dropOldest" or "dropNewest"'],
  [[[], { maxpending: 1 }], 'UNKNOWN_OPTION', 'no option "maxpending". The options are maxPending'],
])('refuses %j', (args, code, message) => {
  expect(() => spout(...args)).toThrow(stormError(code, message));
});
