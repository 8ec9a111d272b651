import { of, take } from 'rxjs';
import { ack, execute, fieldsGrouping, replay, spout } from 'rxstorm';
import { expect, test, vi } from 'vitest';
import {
  advance,
  errorOf,
  failOn,
  finish,
  marbles,
  sleep,
  stormError,
  upTo,
  useVirtualTime,
  valuesOf,
  watch,
} from '../support.ts';

useVirtualTime();

test('it is synchronous where its function is', () => {
  marbles(({ cold, expectObservable }) => {
    const bolt = execute((letter: string) => (letter === 'b' ? undefined : [letter, letter]));
    expectObservable(spout(cold('a----b-c----|')).pipe(bolt, ack())).toBe('(aa)---(cc)-|');
  });
});

test('it takes an array, nothing, or a promise or thenable of either', async () => {
  // oxlint-disable-next-line unicorn/no-thenable
  const thenable = { then: (resolve) => resolve([4]) };
  const results = [[1, 2], undefined, null, [], Promise.resolve([3]), Promise.resolve(), thenable];
  const output = spout(upTo(7)).pipe(
    execute((index) => results[index]),
    ack(),
  );
  expect(await valuesOf(output)).toEqual([1, 2, 3, 4]);
});

test('an input is acked only after all its outputs', async () => {
  const events = [];
  await valuesOf(
    spout(['a b'], { onAck: (line) => events.push(line) }).pipe(
      execute((line) => line.split(' ')),
      execute(async (word) => void (await sleep(5), events.push(word))),
      ack(),
    ),
  );
  expect(events).toEqual(['a', 'b', 'a b']);
});

test.each([
  [undefined, 1],
  [4, 4],
  [Infinity, 12],
])('concurrency %s runs %i at once', async (concurrency, most) => {
  const output = spout(upTo(12)).pipe(
    execute(async (n) => (await sleep(10), [n]), { concurrency }),
    ack(),
  );
  expect(await finish(output)).toMatchObject({ values: upTo(12), endedAt: 120 / most });
});

test('calls for one key never overlap, and other keys go past them', async () => {
  const work = execute(
    async (name: string) => (await sleep(name === 'a1' ? 100 : 10), [`${name} at ${Date.now()}`]),
    { concurrency: 8 },
  );
  const output = spout(['a1', 'a2', 'b1', 'a3', 'b2']).pipe(
    fieldsGrouping((name) => name[0], 1, work),
    ack(),
  );
  expect(await valuesOf(output)).toEqual([
    'b1 at 10',
    'b2 at 20',
    'a1 at 100',
    'a2 at 110',
    'a3 at 120',
  ]);
});

test('the context counts attempts', async () => {
  const fail = failOn([1], 2);
  const bolt = execute((n: number, { attempt }) => (fail(n), [`${n}: ${attempt}`]));
  expect(await valuesOf(spout([1, 2]).pipe(replay(), bolt, ack()))).toEqual(['2: 1', '1: 3']);
});

test('a timeout aborts the signal before the next call starts', async () => {
  const events = [];
  const bolt = execute((n: number, { signal }) => {
    events.push(`start ${n}`);
    signal.addEventListener('abort', () => events.push(`${signal.reason.code} ${n}`));
    return sleep(n === 1 ? 500 : 1);
  });
  await valuesOf(
    spout([1, 2]).pipe(replay({ timeout: 50, retries: 0, deadLetter() {} }), bolt, ack()),
  );
  expect(events).toEqual(['start 1', 'TIMEOUT 1', 'start 2']);
});

test('unsubscribing aborts the calls under way, starts no more and acks none', async () => {
  const signals = [];
  const onAck = vi.fn();
  const bolt = execute((_, { signal }) => (signals.push(signal), sleep(10)), { concurrency: 2 });
  watch(spout(upTo(5), { onAck }).pipe(bolt, ack())).subscription.unsubscribe();
  expect(signals.map((signal) => signal.reason)).toEqual([
    stormError('STOPPED'),
    stormError('STOPPED'),
  ]);
  await advance(10);
  expect(signals).toHaveLength(2);
  expect(onAck).not.toHaveBeenCalled();
  expect(vi.getTimerCount()).toBe(0);
});

test('no call is made once the subscriber has had enough', () => {
  const fn = vi.fn((n) => [n]);
  watch(
    spout([0]).pipe(
      execute(() => upTo(9)),
      execute(fn),
      ack(),
      take(2),
    ),
  );
  expect(fn).toHaveBeenCalledTimes(2);
});

test('a long queue behind one asynchronous call does not grow the stack', async () => {
  const bolt = execute((n: number) => (n === 0 ? sleep(1) : n === 49_999 ? [n] : []));
  const output = spout([0]).pipe(
    execute(() => upTo(50_000)),
    bolt,
    ack(),
  );
  expect(await valuesOf(output)).toEqual([49_999]);
});

test.each([
  ['a string', (line) => line, 'returned "a b", but must return an array'],
  ['a promise of a number', async () => 3, 'For one output, return [value]'],
  ['an Observable', () => of(1), 'perTuple(mergeMap('],
])('returning %s is an error that is not retried', async (_, parse, message) => {
  const error = await errorOf(
    spout(['a b']).pipe(replay(), execute(parse, { name: 'parse' }), ack()),
  );
  expect(error).toEqual(stormError('TUPLE_FAILED', 'parse: "a b" failed after 1 attempt'));
  expect(error.message).toContain(message);
  expect(error.cause).toEqual(stormError('INVALID_OUTPUT'));
});

test('a plain value is refused, with the remedy', async () => {
  expect(
    await errorOf(
      of(1).pipe(
        execute(function save() {}),
        ack(),
      ),
    ),
  ).toEqual(
    stormError(
      'NOT_A_TUPLE',
      'execute(save): expected a tuple, but got 1. Start the pipe with spout()',
    ),
  );
});

test('bad arguments are refused', () => {
  expect(() => execute('split')).toThrow(stormError('INVALID_ARGUMENT', 'must be a function'));
  expect(() => execute(String, 4)).toThrow(stormError('INVALID_ARGUMENT', 'the options'));
  expect(() => execute(String, { concurrency: 0 })).toThrow(
    stormError('INVALID_ARGUMENT', 'concurrency'),
  );
});
