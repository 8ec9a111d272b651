import { concatMap, delay, filter, map, mergeMap, of, retry, scan, tap } from 'rxjs';
import { ack, fieldsGrouping, perTuple, replay, spout } from 'rxstorm';
import { expect, test } from 'vitest';
import { errorOf, failOn, marbles, stormError, useVirtualTime, valuesOf } from '../support.ts';

useVirtualTime();

test('a value that filter drops is acked, and operators keep nothing between values', async () => {
  const acked = [];
  const bolt = perTuple(
    filter((n: number) => n !== 2),
    scan((sum, n) => sum + n, 100),
  );
  const output = spout([1, 2, 3], { onAck: (n) => acked.push(n) }).pipe(bolt, ack());
  expect(await valuesOf(output)).toEqual([101, 103]);
  expect(acked).toEqual([1, 2, 3]);
});

test('it runs one value at a time, or as many as concurrency allows', () => {
  marbles(({ cold, expectObservable }) => {
    const run = (options) => spout(cold('abc|')).pipe(perTuple(delay(3), options), ack());
    expectObservable(run({})).toBe('---a--b--(c|)');
    expectObservable(run({ concurrency: 2 })).toBe('---ab-(c|)');
  });
});

test('options that are undefined count as left out', async () => {
  expect(await valuesOf(spout([1]).pipe(perTuple(map(String), undefined), ack()))).toEqual(['1']);
});

test('values of one key take turns, whatever the concurrency', () => {
  marbles(({ cold, expectObservable }) => {
    const bolt = perTuple(delay(4), { concurrency: 9 });
    const output = spout(cold('aAb|')).pipe(
      fieldsGrouping((v) => v.toLowerCase(), 1, bolt),
      ack(),
    );
    expectObservable(output).toBe('----a-b-(A|)');
  });
});

test("outputs wait for completion, so a failed attempt's are discarded", () => {
  marbles(({ cold, expectObservable }) => {
    const attempts = [cold('x-#'), cold('y-z-|')];
    const bolt = perTuple(mergeMap(() => attempts.shift()));
    expectObservable(spout(cold('a|')).pipe(replay({ backoff: 1 }), bolt, ack())).toBe(
      '-------(yz|)',
    );
  });
});

test('a timeout, or the end of the stream, unsubscribes', () => {
  marbles(({ cold, expectObservable, expectSubscriptions }) => {
    const stuck = cold('x');
    const output = spout(cold('a|')).pipe(
      replay({ timeout: 3, backoff: 1 }),
      perTuple(concatMap(() => stuck)),
      ack(),
    );
    expectObservable(output, '^-----!').toBe('');
    expectSubscriptions(stuck.subscriptions).toBe(['^--!', '----^-!']);
  });
});

test('a stock retry gets the same value again', async () => {
  const bolt = perTuple(tap(failOn([1], 2)), retry({ delay: 5 }), { concurrency: 2 });
  expect(await valuesOf(spout([1, 2]).pipe(bolt, ack()))).toEqual([2, 1]);
});

test('a value that looks like a scheduler is a value', async () => {
  const job = { schedule() {} };
  expect(await valuesOf(spout([job]).pipe(perTuple(map((v) => v)), ack()))).toEqual([job]);
});

test('what is no operator is refused', async () => {
  expect(() => perTuple('map')).toThrow(
    stormError('INVALID_ARGUMENT', 'each operator must be a function'),
  );
  expect(() => perTuple(of(1))).toThrow(
    stormError('INVALID_ARGUMENT', 'each operator must be a function'),
  );
  expect(() => perTuple(map(String), { ttl: 1 })).toThrow(stormError('UNKNOWN_OPTION'));
  const error = await errorOf(
    spout([1]).pipe(
      replay(),
      perTuple((n) => n * 2),
      ack(),
    ),
  );
  expect(error).toEqual(stormError('TUPLE_FAILED', /after 1 attempt.*returned NaN.*map\(/));
});
