import { map, of, tap } from 'rxjs';
import { ack, execute, spout } from 'rxstorm';
import { expect, test } from 'vitest';
import { errorOf, finish, stormError, useVirtualTime, valuesOf } from '../support.ts';

useVirtualTime();

test('it hands the value on, then acks', async () => {
  const events = [];
  const source = spout([1, 2], { onAck: (n) => events.push(`ack ${n}`) });
  await valuesOf(
    source.pipe(
      ack(),
      tap((n: number) => events.push(`value ${n}`)),
    ),
  );
  expect(events).toEqual(['value 1', 'ack 1', 'value 2', 'ack 2']);
});

test('a forgotten ack() is named once the first tuple times out', async () => {
  const { error, endedAt } = await finish(spout([1, 2]).pipe(execute((n) => [n])));
  expect(error).toEqual(stormError('MISSING_ACK', 'End the pipe with ack()'));
  expect(endedAt).toBe(30_000);
});

test('a subscriber may ack tuples itself instead', async () => {
  const acked = [];
  const source = spout([1, 2], { maxPending: 1, onAck: (n) => acked.push(n) });
  const seen = await finish(source.pipe(tap((tuple) => setTimeout(() => tuple.ack(), 5))));
  expect(seen).toMatchObject({ completed: true, endedAt: 10 });
  expect(acked).toEqual([1, 2]);
});

test('a plain value, as from a stock map or a second ack(), is refused', async () => {
  for (const source of [
    of(1),
    spout([1]).pipe(map(({ value }) => value)),
    spout([1]).pipe(ack()),
  ]) {
    expect(await errorOf(source.pipe(ack()))).toEqual(stormError('NOT_A_TUPLE', 'perTuple()'));
  }
});
