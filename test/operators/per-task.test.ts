import {
  bufferCount,
  bufferTime,
  debounceTime,
  finalize,
  map,
  mergeAll,
  NEVER,
  of,
  pairwise,
  pipe,
  scan,
  Subject,
  take,
  tap,
} from 'rxjs';
import {
  ack,
  directGrouping,
  execute,
  fieldsGrouping,
  perTask,
  replay,
  spout,
  stateful,
} from 'rxstorm';
import { expect, test, vi } from 'vitest';
import {
  advance,
  errorOf,
  failOn,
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

test('each task keeps one subscription', async () => {
  const sums = directGrouping(
    (n: number) => n % 2,
    2,
    perTask(scan((sum, n: number) => sum + n, 0)),
  );
  expect(await valuesOf(spout([1, 2, 3, 4]).pipe(sums, ack()))).toEqual([1, 2, 4, 6]);
});

test('timed operators work, and flush at the end of input', () => {
  marbles(({ cold, expectObservable }) => {
    const output = spout(cold('ab-----c|')).pipe(perTask(debounceTime(3)), ack());
    expectObservable(output).toBe('----b---(c|)');
  });
});

test('a tuple is acked once handed in, so what is held does not stall the spout', async () => {
  const output = spout(upTo(5), { maxPending: 1 }).pipe(perTask(bufferCount(3)), ack());
  expect(await valuesOf(output)).toEqual([
    [0, 1, 2],
    [3, 4],
  ]);
});

test("an output in its input's turn is anchored to it", async () => {
  const acks = [];
  const source = spout([1, 2], { volatile: true, onAck: (n) => acks.push([n, Date.now()]) });
  await valuesOf(
    source.pipe(
      perTask(pairwise()),
      execute(() => sleep(50)),
      ack(),
    ),
  );
  expect(acks).toEqual([
    [1, 0],
    [2, 50],
  ]);
});

test('an output outside any turn starts a tree that is retried', async () => {
  const fail = failOn([2]);
  const output = spout([1, 2]).pipe(
    replay(),
    perTask(debounceTime(5)),
    execute((n) => (fail(n), [n])),
    ack(),
  );
  expect(await valuesOf(output)).toEqual([2]);
});

test('an output outside any turn has no key, so keyed state refuses it', async () => {
  const bolt = pipe(perTask(debounceTime(5)), stateful({ initial: 0, update: (n) => n + 1 }));
  const error = await errorOf(spout(['a']).pipe(fieldsGrouping(String, 1, bolt), ack()));
  expect(error.cause).toEqual(stormError('NO_KEY', 'the key option'));
});

test('its operators are not given a value while they emit from a timer', async () => {
  const input = new Subject<number>();
  const seen = watch(
    spout(input).pipe(
      perTask(bufferTime(5), mergeAll()),
      ack(),
      tap((n) => n < 2 && input.next(n + 1)),
    ),
  );
  input.next(0);
  await advance(15);
  expect(seen.values).toEqual([0, 1, 2]);
});

test('take ends an endless stream', async () => {
  expect(await valuesOf(spout(naturals()).pipe(perTask(take(3)), ack()))).toEqual([0, 1, 2]);
});

test('an error ends the run despite replay, and leaves its tuple unacked', async () => {
  const [acked, deadLetter] = [[], vi.fn()];
  const error = await errorOf(
    spout([1, 2, 3], { onAck: (n) => acked.push(n) }).pipe(
      replay({ deadLetter }),
      perTask(tap(failOn([2])), { volatile: true }),
      ack(),
    ),
  );
  expect(error).toEqual(stormError('TASK_FAILED', /what it held is lost.*no 2.*execute\(\)/));
  expect(acked).toEqual([1]);
  expect(deadLetter).not.toHaveBeenCalled();
});

test('unsubscribing ends its subscription', () => {
  const ended = vi.fn();
  watch(spout(NEVER).pipe(perTask(finalize(ended)), ack())).subscription.unsubscribe();
  expect(ended).toHaveBeenCalledOnce();
});

test('plain values and unknown options are refused', async () => {
  expect(await errorOf(of(1).pipe(perTask(map(String))))).toEqual(stormError('NOT_A_TUPLE'));
  expect(() => perTask(map(String), { concurrency: 2 })).toThrow(stormError('UNKNOWN_OPTION'));
});
