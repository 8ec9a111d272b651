import fc from 'fast-check';
import { merge } from 'rxjs';
import {
  ack,
  countWindow,
  execute,
  fieldsGrouping,
  join,
  replay,
  sessionWindow,
  shuffleGrouping,
  slidingWindow,
  spout,
  tumblingWindow,
  type Bolt,
} from 'rxstorm';
import { describe, expect, it } from 'vitest';
import * as batch from './batch.ts';
import { drain, inAnyOrder, sleep, useVirtualTime, type Event } from './support.ts';

useVirtualTime();

const runs = { seed: 7, numRuns: 80 };
const upTo = (max: number, min = 0) => fc.integer({ min, max });

/** Times that drift upwards from below zero, out of order, some with a fraction. */
const events = (firstId = 0) =>
  fc
    .array(fc.tuple(fc.constantFrom('a', 'b', 'c'), upTo(6), upTo(12), upTo(5)), {
      maxLength: 40,
      size: 'max',
    })
    .map((steps) => {
      let now = -20;
      return steps.map(([key, step, behind, half], i) => ({
        key,
        time: (now += step) - behind + (half === 5 ? 0.5 : 0),
        id: firstId + i,
      }));
    });

const trouble = fc.record({
  tasks: upTo(4, 1),
  maxPending: upTo(20, 1),
  /** By id: how long the bolt before the window takes. */
  delays: fc.array(upTo(500), { minLength: 7, maxLength: 7 }),
  /** Every so many calls, one of the user's functions throws. */
  failEvery: upTo(9, 3),
});
type Trouble = typeof trouble extends fc.Arbitrary<infer T> ? T : never;

function flaky({ failEvery }: Trouble) {
  let calls = 0;
  let failures = 0;
  return () => {
    if (++calls % failEvery === 0 && failures++ < 12) throw new Error('not now');
  };
}

/** Sends each input through slow bolts that fail now and then, and on to `bolt`. */
function troubled<Out>(inputs: Event[][], bolt: Bolt<Event, Out>, plan: Trouble) {
  const stumble = flaky(plan);
  const slow = execute(
    async (event: Event) => {
      await sleep(plan.delays[event.id % 7]!);
      stumble();
      return [event];
    },
    { concurrency: 3 },
  );
  const spouts = inputs.map((input) => spout(input, { maxPending: plan.maxPending }));
  return drain(
    merge(...spouts).pipe(
      replay({ retries: 20, backoff: 10 }),
      shuffleGrouping(2, slow),
      fieldsGrouping('key', plan.tasks, bolt),
      ack(),
    ),
  );
}

const sorted = (ids: number[]) => ids.toSorted((a, b) => a - b);

function idList(stumble = () => {}) {
  return {
    timestamp: 'time' as const,
    initial: [] as number[],
    update: (ids: number[], event: Event) => {
      ids.push(event.id);
      stumble();
    },
    emit(ids: number[], window: object) {
      stumble();
      return { ...window, value: sorted(ids) };
    },
  };
}

const mergeIds =
  (stumble = () => {}) =>
  (earlier: number[], later: number[]) => {
    earlier.push(...later);
    stumble();
  };

type Extra = { lag: number; late?: (event: Event) => void };

interface Kind {
  bolt(extra: Extra, stumble?: () => void): Bolt<Event, unknown>;
  expected(all: Event[]): unknown[];
  /** Where the rule does not depend on what else has come. */
  isLate?(time: number, watermark: number): boolean;
}

const grid = (size: number, slide: number, offset: number) => ({
  expected: (all: Event[]) => batch.gridWindows(all, size, slide, offset),
  isLate: (time: number, watermark: number) =>
    batch.startsAround(time, size, slide, offset)[0]! + size <= watermark,
});

const sliding = (merged: boolean) =>
  fc.tuple(upTo(6, 1), upTo(14), upTo(9, -9)).map(([slide, more, offset]): Kind => ({
    ...grid(slide + more, slide, offset),
    bolt: (extra, stumble) =>
      slidingWindow({
        size: slide + more,
        slide,
        offset,
        ...idList(stumble),
        ...extra,
        ...(merged && { merge: mergeIds(stumble) }),
      }),
  }));

const kinds: Record<string, fc.Arbitrary<Kind>> = {
  tumbling: fc.tuple(upTo(15, 1), upTo(20, -20)).map(([size, offset]) => ({
    ...grid(size, size, offset),
    bolt: (extra, stumble) => tumblingWindow({ size, offset, ...idList(stumble), ...extra }),
  })),
  sliding: sliding(false),
  'sliding with merge': sliding(true),
  session: upTo(12, 1).map((gap) => ({
    expected: (all) => batch.sessions(all, gap),
    bolt: (extra, stumble) =>
      sessionWindow({ gap, ...idList(stumble), merge: mergeIds(stumble), ...extra }),
  })),
  'session that collects': upTo(12, 1).map((gap) => ({
    expected: (all) => batch.sessions(all, gap),
    bolt: (extra) =>
      sessionWindow({
        gap,
        timestamp: 'time',
        emit: (all: Event[], window) => ({ ...window, value: sorted(all.map(({ id }) => id)) }),
        ...extra,
      }),
  })),
  join: fc.tuple(upTo(8), upTo(8), fc.boolean()).map(([before, after, outer]) => {
    const isLeft = (event: Event) => event.id % 2 === 0;
    return {
      expected: (all) =>
        batch.pairs(
          all.filter(isLeft),
          all.filter((each) => !isLeft(each)),
          before,
          after,
          outer,
        ),
      isLate: (time, watermark) => time < watermark,
      bolt: (extra, stumble) =>
        join({
          isLeft,
          within: { before, after },
          type: outer ? 'left' : 'inner',
          timestamp: 'time',
          emit(left, right) {
            stumble?.();
            return [left.id, right?.id];
          },
          ...extra,
        }),
    };
  }),
};

describe.each(Object.entries(kinds))('%s', (_, kind) => {
  it('equals the batch result for inputs within the lag, through delays and retries', () =>
    fc.assert(
      fc.asyncProperty(kind, events(), events(100), trouble, async (made, a, b, plan) => {
        const lag = Math.max(batch.disorderOf(a), batch.disorderOf(b));
        const results = await troubled([a, b], made.bolt({ lag }, flaky(plan)), plan);
        expect(inAnyOrder(results)).toEqual(inAnyOrder(made.expected([...a, ...b])));
      }),
      { ...runs, numRuns: 40 },
    ));

  it('counts each value in all its results or sends it to late, once', () =>
    fc.assert(
      fc.asyncProperty(kind, events(), upTo(5), trouble, async (made, all, lag, plan) => {
        const late: Event[] = [];
        const bolt = made.bolt({ lag, late: (event) => void late.push(event) }, flaky(plan));
        const results = await troubled([all], bolt, plan);
        expect(new Set(late).size).toBe(late.length);
        const counted = all.filter((event) => !late.includes(event));
        expect(inAnyOrder(results)).toEqual(inAnyOrder(made.expected(counted)));
      }),
      { ...runs, numRuns: 40 },
    ));

  it('equals the batch result with hundreds of windows open, filled in any order', () =>
    fc.assert(
      fc.asyncProperty(kind, upTo(1008, 1), async (made, stride) => {
        const all = Array.from({ length: 400 }, (_, id) => ({
          key: 'a',
          time: ((id * stride) % 1009) * 3,
          id,
        }));
        const results = await drain(
          spout(all).pipe(fieldsGrouping('key', 1, made.bolt({ lag: 4000 })), ack()),
        );
        expect(inAnyOrder(results)).toEqual(inAnyOrder(made.expected(all)));
      }),
      { ...runs, numRuns: 6 },
    ));

  it('finds the same values late with any number of tasks', () =>
    fc.assert(
      fc.asyncProperty(kind, events(), upTo(5), async (made, all, lag) => {
        const lateWith = async (tasks: number) => {
          const late: Event[] = [];
          const bolt = made.bolt({ lag, late: (event) => void late.push(event) });
          const results = await drain(spout(all).pipe(fieldsGrouping('key', tasks, bolt), ack()));
          const counted = all.filter((event) => !late.includes(event));
          expect(inAnyOrder(results)).toEqual(inAnyOrder(made.expected(counted)));
          return late;
        };
        const late = await lateWith(1);
        expect(await lateWith(5)).toEqual(late);
        if (!made.isLate) return;
        const newestBefore = (i: number) => Math.max(...all.slice(0, i).map(({ time }) => time));
        expect(late).toEqual(
          all.filter(({ time }, i) => made.isLate!(time, newestBefore(i) - lag)),
        );
      }),
      runs,
    ));
});

it('count windows equal the batch result, and merge in order', () =>
  fc.assert(
    fc.asyncProperty(
      events(),
      upTo(4, 1),
      upTo(7),
      fc.boolean(),
      trouble,
      async (all, slide, more, merged, plan) => {
        const stumble = flaky(plan);
        const { initial, update } = idList(stumble);
        const size = slide + more;
        const extra = merged && { merge: mergeIds(stumble) };
        const results = await drain(
          spout(all, { maxPending: plan.maxPending }).pipe(
            replay({ retries: 20, backoff: 10 }),
            fieldsGrouping(
              'key',
              plan.tasks,
              countWindow({ size, slide, initial, update, ...extra }),
            ),
            ack(),
          ),
        );
        expect(inAnyOrder(results)).toEqual(inAnyOrder(batch.countWindows(all, size, slide)));
      },
    ),
    runs,
  ));

it('a window over the results of another has none of them late', () =>
  fc.assert(
    fc.asyncProperty(
      events(),
      fc.tuple(upTo(5, 1), upTo(6), upTo(12, 1)),
      fc.constantFrom('start', 'last', 'end', 'far'),
      trouble,
      async (all, [slide, more, size], stamp, plan) => {
        const timeOf = ({ start, end }: { start: number; end: number }) =>
          ({ start, last: end - 1, end, far: start * 3 })[stamp];
        const stumble = flaky(plan);
        const first = slidingWindow({
          size: slide + more,
          slide,
          timestamp: 'time',
          lag: batch.disorderOf(all),
          emit: (inside: Event[], window) => ({
            key: 'all',
            time: timeOf(window),
            id: inside.length,
          }),
        });
        const slow = execute(async (event: Event) => {
          await sleep(plan.delays[event.id % 7]!);
          stumble();
          return [event];
        });
        const results = await drain(
          spout(all, { maxPending: plan.maxPending }).pipe(
            replay({ retries: 20, backoff: 10 }),
            fieldsGrouping('key', plan.tasks, first),
            shuffleGrouping(3, slow),
            fieldsGrouping('key', 2, tumblingWindow({ size, ...idList() })),
            ack(),
          ),
        );
        const between = batch
          .gridWindows(all, slide + more, slide, 0)
          .map((window) => ({ key: 'all', time: timeOf(window), id: window.value.length }));
        expect(inAnyOrder(results)).toEqual(inAnyOrder(batch.gridWindows(between, size, size, 0)));
      },
    ),
    { ...runs, numRuns: 80 },
  ));
