import { concatWith, delay, interval, NEVER, of, pipe, switchMap, take, timer } from 'rxjs';
import { ack, batch, execute, fieldsGrouping, replay, spout, stateful } from 'rxstorm';
import { expect, test, vi } from 'vitest';
import {
  advance,
  errorOf,
  failOn,
  finish,
  marbles,
  sleep,
  sorted,
  stormError,
  upTo,
  useVirtualTime,
  valuesOf,
  watch,
} from '../support.ts';

useVirtualTime();

const sizes = (options) => batch(options, (values) => [values.length]);

test('it flushes when full, after its time, and at the end of input', () => {
  marbles(({ cold, expectObservable }) => {
    const join = batch({ size: 3, time: 5 }, (letters: string[]) => [letters.join('')]);
    const output = spout(cold('abc-d-e-----f-|')).pipe(join, ack());
    expectObservable(output).toBe('--x------y----(z|)', { x: 'abc', y: 'de', z: 'f' });
  });
});

test('7 values in a batch of 10 are written at the end of input, and only then acked', async () => {
  const events = [];
  const write = batch({ size: 10 }, async (rows) => void (await sleep(5), events.push(rows)));
  await valuesOf(spout(upTo(7), { onAck: (n) => events.push(n) }).pipe(write, ack()));
  expect(events).toEqual([upTo(7), ...upTo(7)]);
});

test('it flushes early when the spout waits on it', async () => {
  const output = spout(upTo(10), { maxPending: 4 }).pipe(
    sizes({ size: 100, time: Infinity }),
    ack(),
  );
  expect(await finish(output)).toMatchObject({ values: [4, 4, 2], endedAt: 0 });
});

test('it flushes early for a spout that was subscribed late', async () => {
  const output = timer(1).pipe(
    switchMap(() => spout(upTo(10), { maxPending: 4 })),
    sizes({ size: 100, time: Infinity }),
    ack(),
  );
  expect(await valuesOf(output)).toEqual([4, 4, 2]);
});

test('a late spout that waits for its own bolts gets full batches', async () => {
  const slow = execute(async (n) => (await sleep(2), [n]));
  const output = timer(1).pipe(
    switchMap(() => spout(upTo(60), { maxPending: 20 }).pipe(slow)),
    sizes({ size: 10, time: 10_000 }),
    ack(),
  );
  expect(await valuesOf(output)).toEqual([10, 10, 10, 10, 10, 10]);
});

test('an early flush waits for the tuples that are on their way', async () => {
  for (const before of [delay(5), execute(async (n) => (await sleep(5), [n]))]) {
    const output = spout(upTo(20), { maxPending: 10 }).pipe(before, sizes({ size: 100 }), ack());
    expect(await valuesOf(output)).toEqual([10, 10]);
  }
});

test('with no time to wait, it takes what has come during its last call', async () => {
  const write = batch({ time: 0 }, async (rows) => (await sleep(60_000), [rows]));
  const source = interval(1000).pipe(take(3), concatWith(NEVER));
  const timers = vi.spyOn(globalThis, 'setInterval');
  const seen = watch(spout(source).pipe(replay({ timeout: Infinity }), write, ack()));
  await advance(200_000);
  expect(seen.values).toEqual([[0], [1, 2]]);
  expect(timers.mock.calls.length).toBeLessThan(10);
  timers.mockRestore();
});

test('a poison value is isolated in few calls, and only it spends retries', async () => {
  const letters = [];
  const write = vi.fn((rows) => (rows.forEach(failOn([137])), rows));
  const output = spout(upTo(256)).pipe(
    replay({ retries: 1, deadLetter: (letter) => letters.push(letter) }),
    batch({ size: 256 }, write),
    ack(),
  );
  expect(await valuesOf(output)).toEqual(upTo(256).filter((n) => n !== 137));
  expect(letters).toMatchObject([{ value: 137, attempts: 2 }]);
  expect(write.mock.calls.length).toBeLessThan(40);
});

test("a retry keeps its key's order", async () => {
  const fail = failOn(['a1'], 4);
  const write = batch({ size: 4 }, (rows: string[]) => (rows.forEach(fail), rows));
  const output = spout(['a1', 'a2', 'b1', 'a3']).pipe(
    replay(),
    fieldsGrouping((row) => row[0], 1, write),
    ack(),
  );
  expect(await valuesOf(output)).toEqual(['b1', 'a1', 'a2', 'a3']);
});

test('an output is anchored to every input', async () => {
  const [letters, failed] = [[], []];
  await valuesOf(
    spout([1, 2], { onFail: (n) => failed.push(n) }).pipe(
      replay({ retries: 0, deadLetter: (letter) => letters.push(letter) }),
      batch({}, () => ['sum']),
      execute(failOn(['sum'])),
      ack(),
    ),
  );
  expect(letters).toMatchObject([{ values: [1, 2], input: 'sum' }]);
  expect(failed).toEqual([1, 2]);
});

test('a dead letter finds its roots through many batches that overlap', async () => {
  const stages = upTo(40).map((n) => batch({ size: 2 + (n % 2) }, (rows) => rows));
  for (const from of ['failure', 'root'] as const) {
    const deadLetter = vi.fn();
    await valuesOf(
      spout(upTo(120)).pipe(
        replay({ retries: 0, from, deadLetter }),
        ...stages,
        execute(failOn([60])),
        ack(),
      ),
    );
    expect(sorted(deadLetter.mock.calls.flatMap(([letter]) => letter.values))).toContain(60);
  }
});

test('an output of several keys is refused by keyed state, not mixed into it', async () => {
  const bolt = pipe(
    batch({}, (rows) => rows),
    stateful({ initial: 0, update: (n) => n + 1 }),
  );
  const error = await errorOf(spout(['a', 'b']).pipe(fieldsGrouping(String, 1, bolt), ack()));
  expect(error.cause).toEqual(stormError('NO_KEY', 'the key option'));
});

test('a timeout aborts the call, whose result is then ignored', async () => {
  const signals = [];
  const write = batch({}, async (rows, { signal, attempt }) => {
    signals.push(signal);
    await sleep(attempt === 1 ? 60 : 20);
    return [attempt];
  });
  expect(
    await valuesOf(spout([1]).pipe(replay({ timeout: 50, backoff: 1 }), write, ack())),
  ).toEqual([2]);
  expect(signals.map((signal) => signal.reason?.code)).toEqual(['TIMEOUT', undefined]);
});

test('unsubscribing aborts the call, and writes and acks nothing more', async () => {
  const onAck = vi.fn();
  const write = vi.fn(() => sleep(10));
  const source = spout(of(1, 2, 3).pipe(concatWith(NEVER)), { onAck });
  watch(source.pipe(batch({ size: 2 }, write), ack())).subscription.unsubscribe();
  await advance(10);
  expect(write).toHaveBeenCalledOnce();
  expect(write.mock.calls[0][1].signal.reason).toEqual(stormError('STOPPED'));
  expect(onAck).not.toHaveBeenCalled();
  expect(vi.getTimerCount()).toBe(0);
});

test('a result that is no array fails the batch without writing it again', async () => {
  const write = vi.fn(async () => ({ rowCount: 2 }));
  const error = await errorOf(spout([1, 2]).pipe(replay(), batch({}, write), ack()));
  expect(error.cause).toEqual(stormError('INVALID_OUTPUT', '{ rowCount: 2 }'));
  expect(write).toHaveBeenCalledOnce();
});

test('bad arguments and plain values are refused', async () => {
  expect(() => batch({ size: 0 }, String)).toThrow(stormError('INVALID_ARGUMENT', 'size'));
  expect(() => batch(100, String)).toThrow(stormError('INVALID_ARGUMENT', 'the options'));
  expect(() => batch({ size: 1 })).toThrow(stormError('INVALID_ARGUMENT', 'the second argument'));
  expect(await errorOf(of(1).pipe(sizes({})))).toEqual(stormError('NOT_A_TUPLE'));
});
