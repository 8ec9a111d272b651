import {
  count,
  debounceTime,
  delay,
  filter,
  finalize,
  from,
  map,
  of,
  pipe,
  scan,
  Subject,
  switchMap,
  take,
  tap,
} from 'rxjs';
import { ack, execute, fieldsGrouping, partialKeyGrouping, perKey, replay, spout } from 'rxstorm';
import { expect, test, vi } from 'vitest';
import {
  errorOf,
  failOn,
  marbles,
  stormError,
  upTo,
  useVirtualTime,
  valuesOf,
  watch,
} from '../support.ts';

useVirtualTime();

const letter = (value: string) => value.toLowerCase();
const clicks = [
  { userId: 'ann', cost: 1 },
  { userId: 'bo', cost: 10 },
  { userId: 'ann', cost: 2 },
];
const total = scan((sum, click: { cost: number }) => sum + click.cost, 0);

test('keys that share a task do not mix, as values or as tuples', async () => {
  const running = fieldsGrouping('userId', 1, perKey(total));
  expect(await valuesOf(from(clicks).pipe(running))).toEqual([1, 10, 3]);
  expect(await valuesOf(spout(clicks).pipe(running, ack()))).toEqual([1, 10, 3]);
});

test('switchMap cancels only within a key', () => {
  marbles(({ cold, expectObservable }) => {
    const latest = perKey(switchMap((value: string) => of(value).pipe(delay(4))));
    expectObservable(cold('abA|').pipe(fieldsGrouping(letter, 1, latest))).toBe('-----b(A|)');
  });
});

test('a ttl completes a quiet key, which then starts afresh', () => {
  marbles(({ cold, expectObservable }) => {
    const output = cold('a-a-----a|').pipe(fieldsGrouping(letter, 1, perKey(count(), { ttl: 3 })));
    expectObservable(output).toBe('-----x---(y|)', { x: 2, y: 1 });
  });
});

test('a key whose operators have completed stays completed', async () => {
  const output = from('abAB').pipe(fieldsGrouping(letter, 2, perKey(take(1))));
  expect(await valuesOf(output)).toEqual(['a', 'b']);
});

test('a key stays with a tuple through bolts, stock operators and late outputs', async () => {
  const bolt = pipe(
    execute(() => [0]),
    delay(1),
    perKey(debounceTime(1)),
    perKey(count()),
  );
  expect(
    await valuesOf(spout(['a', 'a', 'b']).pipe(fieldsGrouping(letter, 1, bolt), ack())),
  ).toEqual([1, 1]);
});

test('a plain value keeps its key through stock operators that keep the field', async () => {
  for (const before of [filter(() => true), delay(1)]) {
    const output = from(clicks).pipe(fieldsGrouping('userId', 1, pipe(before, perKey(total))));
    expect(await valuesOf(output)).toEqual([1, 10, 3]);
  }
});

test('under partial key, the parts of a key add up', async () => {
  const parts = await valuesOf(
    from(upTo(10)).pipe(partialKeyGrouping(() => 'hot', 5, perKey(count()))),
  );
  expect(parts).toEqual([5, 5]);
});

test('unsubscribing ends every key and its timer', () => {
  const [input, ended] = [new Subject<string>(), vi.fn()];
  const { subscription } = watch(
    input.pipe(fieldsGrouping(letter, 2, perKey(finalize(ended), { ttl: 9 }))),
  );
  for (const value of 'abc') input.next(value);
  subscription.unsubscribe();
  expect(ended).toHaveBeenCalledTimes(3);
  expect(vi.getTimerCount()).toBe(0);
});

test('an error passes as it is on plain values, and ends the run on tuples', async () => {
  const broken = () => fieldsGrouping(letter, 1, perKey(tap(failOn(['a']))));
  expect(await errorOf(of('a').pipe(broken()))).toEqual(new Error('no a'));
  expect(await errorOf(spout(['a']).pipe(broken(), ack()))).toEqual(stormError('TASK_FAILED'));
});

test('an operator that cannot be built is not blamed on the bolt before it', async () => {
  const deadLetter = vi.fn();
  const output = spout(['a']).pipe(
    replay({ deadLetter }),
    execute((v) => [v]),
    fieldsGrouping(
      letter,
      1,
      perKey((n) => n * 2),
    ),
    ack(),
  );
  expect(await errorOf(output)).toEqual(stormError('TASK_FAILED', 'returned NaN'));
  expect(deadLetter).not.toHaveBeenCalled();
});

test('a value whose key is unknown is refused', async () => {
  const noKey = stormError('NO_KEY', 'Put perKey() first');
  expect(await errorOf(from(clicks).pipe(perKey(total)))).toEqual(noKey);
  expect(await errorOf(spout(clicks).pipe(perKey(total), ack()))).toEqual(noKey);
  const changed = pipe(
    map(() => 'z'),
    perKey(count()),
  );
  expect(await errorOf(of('a').pipe(fieldsGrouping(letter, 1, changed)))).toEqual(noKey);
  expect(() => perKey(total, { ttl: -1 })).toThrow(stormError('INVALID_ARGUMENT', 'ttl'));
});
