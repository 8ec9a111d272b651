import { of, Subject, take } from 'rxjs';
import { TestScheduler } from 'rxjs/testing';
import {
  ack,
  countWindow,
  execute,
  fieldsGrouping,
  join,
  replay,
  sessionWindow,
  slidingWindow,
  spout,
  tumblingWindow,
  type DeadLetter,
} from 'rxstorm';
import { describe, expect, it, vi } from 'vitest';
import { at, counting, drain, pass, useVirtualTime, watch, type Event } from './support.ts';

const adding = { ...counting, merge: (a: number, b: number) => a + b };

it('runs under TestScheduler', () => {
  new TestScheduler((actual, expected) => expect(actual).toEqual(expected)).run((helpers) => {
    const windows = spout(helpers.cold('ab---c------d-|')).pipe(
      tumblingWindow({ size: 4, emit: (letters) => letters.join('') }),
      ack(),
    );
    helpers.expectObservable(windows).toBe('----x---y-----(z|)', { x: 'ab', y: 'c', z: 'd' });
  });
});

describe('on virtual time', () => {
  useVirtualTime();

  it('sliding windows of arrival time go on until the last value has slid out', async () => {
    const input = new Subject<string>();
    const seen = watch(spout(input).pipe(slidingWindow({ size: 30, slide: 10, ...adding }), ack()));
    input.next('a');
    await pass(15);
    input.next('b');
    await pass(100);
    expect(seen.values.map(({ end, value }) => [end, value])).toEqual([
      [10, 1],
      [20, 2],
      [30, 2],
      [40, 1],
    ]);
    expect(vi.getTimerCount()).toBe(0);
  });

  it('a session of arrival time ends one gap after its last value', async () => {
    const input = new Subject<Event>();
    const seen = watch(
      spout(input).pipe(sessionWindow({ gap: 10, key: 'key', ...counting }), ack()),
    );
    for (const key of ['a', 'a', 'b']) await pass(9).then(() => input.next(at(0, key)));
    await pass(1);
    expect(seen.values).toEqual([{ key: 'a', start: 9, end: 28, value: 2 }]);
  });

  it('a left join of arrival time gives up on a value when its time is over', async () => {
    const input = new Subject<Event>();
    const isLeft = (event: Event) => event.id > 0;
    const seen = watch(
      spout(input).pipe(join({ key: 'key', isLeft, within: 100, type: 'left' }), ack()),
    );
    input.next(at(1, 'a'));
    input.next(at(1, 'b'));
    await pass(100);
    input.next(at(-1, 'a'));
    await pass(1);
    expect(seen.values).toEqual([
      { key: 'a', left: at(1, 'a'), right: at(-1, 'a') },
      { key: 'b', left: at(1, 'b'), right: undefined },
    ]);
  });

  it('a clock that is set back does not open a window again', async () => {
    const input = new Subject<string>();
    const seen = watch(spout(input).pipe(tumblingWindow({ size: 10 }), ack()));
    input.next('a');
    await pass(10);
    vi.setSystemTime(5);
    input.next('b');
    await pass(20);
    expect(seen.values.map(({ start }) => start)).toEqual([0, 10]);
  });

  it('a window longer than the timeout and larger than maxPending replays nothing', async () => {
    const input = new Subject<number>();
    const before = vi.fn((n: number) => [n]);
    const seen = watch(
      spout(input, { maxPending: 2 }).pipe(
        replay({ timeout: 1000 }),
        execute(before),
        tumblingWindow({ size: 3_600_000, ...counting }),
        ack(),
      ),
    );
    for (let n = 0; n < 100; n++) input.next(n);
    await pass(3_600_000);
    expect(seen.values).toMatchObject([{ value: 100 }]);
    expect(before).toHaveBeenCalledTimes(100);
  });

  it.each(['failure', 'root'] as const)(
    'a result is retried, with replay from %s',
    async (from) => {
      for (const windows of [
        tumblingWindow({ size: 10, ...counting }),
        countWindow({ size: 3, ...counting }),
      ]) {
        const write = execute(({ value }: { value: number }, { attempt }) => {
          if (attempt < 3) throw new Error('not now');
          return [value];
        });
        expect(await drain(spout([1, 2, 3]).pipe(replay({ from }), windows, write, ack()))).toEqual(
          [3],
        );
      }
    },
  );

  it('a result that cannot be emitted is dead-lettered with its window', async () => {
    const letters: DeadLetter[] = [];
    const outputs = await drain(
      spout([at(1), at(11)]).pipe(
        replay({ deadLetter: (letter) => letters.push(letter) }),
        tumblingWindow({
          size: 10,
          timestamp: 'time',
          ...counting,
          emit(count, { start }) {
            if (start === 0) throw new Error('never');
            return count;
          },
        }),
        ack(),
      ),
    );
    expect(outputs).toEqual([1]);
    expect(letters).toMatchObject([{ value: { start: 0, end: 10, value: 1 }, attempts: 4 }]);
  });

  it('unsubscribing stops an endless input and leaves no timer', async () => {
    const times = (function* () {
      for (let time = 0; ; time++) yield time;
    })();
    const windows = tumblingWindow({ size: 10, timestamp: (time: number) => time, ...counting });
    const seen = watch(spout(times).pipe(windows, ack(), take(2)));
    expect(seen).toMatchObject({ values: [{ start: 0 }, { start: 10 }], done: true });
    expect(times.next().done).toBe(true);
    expect(vi.getTimerCount()).toBe(0);
  });

  it('each subscription has windows of its own, and keys compare by content', async () => {
    const windows = spout([at(1), at(1), at(1, 'b')]).pipe(
      fieldsGrouping(
        ['key', 'id'],
        1,
        tumblingWindow({ size: 10, timestamp: 'time', ...counting }),
      ),
      ack(),
    );
    const expected = [
      { key: ['a', 1], start: 0, end: 10, value: 2 },
      { key: ['b', 1], start: 0, end: 10, value: 1 },
    ];
    expect(await drain(windows)).toEqual(expected);
    expect(await drain(windows)).toEqual(expected);
  });

  it('with merge, the work for a value does not grow with the overlap', async () => {
    const update = vi.fn(adding.update);
    const merge = vi.fn(adding.merge);
    const times = Array.from({ length: 3000 }, (_, time) => time);
    const windows = slidingWindow({
      size: 1000,
      slide: 1,
      timestamp: Number,
      initial: 0,
      update,
      merge,
    });
    const results = await drain(spout(times).pipe(windows, ack()));
    expect(results).toHaveLength(3999);
    expect(update).toHaveBeenCalledTimes(3000);
    expect(merge.mock.calls.length).toBeLessThan(3 * 3999);
  });

  it.each([
    ['NO_KEY', spout([1]).pipe(join({ isLeft: () => true, within: 1 }), ack())],
    ['INVALID_OUTPUT', spout([1]).pipe(countWindow({ size: 1, emit: async () => 1 }), ack())],
  ])('fails a tuple with %s', async (code, stream) => {
    await expect(drain<unknown>(stream)).rejects.toMatchObject({ cause: { code } });
  });

  describe('a state that is an object of primitives', () => {
    type Tally = { count: number; last?: unknown };
    const tallyOf = async (update: (tally: Tally, n: number) => unknown) => {
      const windows = countWindow({
        size: 3,
        initial: { count: 0 } as Tally,
        update: update as () => void,
      });
      const [result] = await drain(spout([1, 2, 3]).pipe(replay(), windows, ack()));
      return result!.value;
    };

    it('keeps nothing of a failed update, also once it holds an object', async () => {
      const failed = new Set<number>();
      const tally = await tallyOf((state, n) => {
        state.count++;
        ((state.last ??= []) as number[]).push(n);
        if (!failed.has(n)) throw (failed.add(n), new Error('not now'));
      });
      expect(tally).toEqual({ count: 3, last: [1, 2, 3] });
    });

    it('can be replaced by what update returns', async () => {
      expect(await tallyOf(({ count }, n) => ({ count: count + n }))).toEqual({ count: 6 });
    });

    it.each([
      (tally: Tally) => tally.count++,
      async (tally: Tally) => tally,
      (tally: Tally) => void (tally.last = new WeakMap()),
    ])('refuses the update %s', async (update) => {
      await expect(tallyOf(update)).rejects.toMatchObject({ cause: { code: 'INVALID_STATE' } });
    });
  });

  it('refuses plain values', async () => {
    const plain = of(1).pipe(tumblingWindow({ size: 1 }) as never);
    await expect(drain(plain)).rejects.toMatchObject({ code: 'NOT_A_TUPLE' });
  });
});

it.each([
  [() => tumblingWindow({} as never), /size must be a positive whole number/],
  [() => tumblingWindow({ size: 0.5 }), /size must be a positive whole number/],
  [() => tumblingWindow({ size: 1, lag: 5 }), /lag is for event time/],
  [() => tumblingWindow({ size: 1, initial: 0 }), /update must be a function/],
  [() => tumblingWindow({ size: 1, update: () => 1 }), /initial must be/],
  [() => tumblingWindow({ size: 1, slide: 1 } as never), /no option "slide"/],
  [() => slidingWindow({ size: 10, slide: 11 }), /slide must be from 1 to the size, 10/],
  [() => slidingWindow({ size: 1e9, slide: 1 }), /slide must be from 10000/],
  [() => sessionWindow({ gap: 1, timestamp: Number, ...counting }), /merge must be a function/],
  [() => countWindow({ size: 2, slide: 3 }), /slide must be/],
  [() => join({ within: 1 } as never), /isLeft must be a function/],
  [() => join({ isLeft: () => true, within: { before: 1 } as never }), /within must be/],
])('refuses bad options (%#)', (create, message) => {
  expect(create).toThrow(message);
});
