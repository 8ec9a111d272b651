import { immerable } from 'immer';
import { pipe } from 'rxjs';
import { ack, directGrouping, execute, fieldsGrouping, replay, spout, stateful } from 'rxstorm';
import { describe, expect, test } from 'vitest';
import { errorOf, failOn, marbles, stormError, useVirtualTime, valuesOf } from '../support.ts';

useVirtualTime();

const counter = { initial: 0, update: (count: number) => count + 1 };
const byValue = (bolt) => fieldsGrouping((value) => value, 1, bolt);

test('state is kept per key of the grouping, of the key option, or else per task', async () => {
  const run = (bolt) => valuesOf(spout([1, 2, 1, 3]).pipe(bolt, ack()));
  expect(await run(byValue(stateful(counter)))).toEqual([1, 1, 2, 1]);
  expect(await run(stateful({ ...counter, key: (n: number) => n % 2 }))).toEqual([1, 1, 2, 3]);
  expect(await run(directGrouping((n: number) => n >> 1, 2, stateful(counter)))).toEqual([
    1, 1, 2, 2,
  ]);
  expect(await run(stateful(counter))).toEqual([1, 2, 3, 4]);
});

test('each subscription starts from nothing', async () => {
  const output = spout([1]).pipe(stateful(counter), ack());
  expect([await valuesOf(output), await valuesOf(output)]).toEqual([[1], [1]]);
});

test('emit gets the state, the value and the key, and may give nothing', async () => {
  const bolt = stateful({
    ...counter,
    key: ['a', 'b'],
    emit: (...args) => (args[0] > 1 ? args : undefined),
  });
  const row = { a: 1, b: 2 };
  expect(await valuesOf(spout([row, row]).pipe(bolt, ack()))).toEqual([[2, row, [1, 2]]]);
});

test('a ttl forgets a key that has been quiet', () => {
  marbles(({ cold, expectObservable }) => {
    const output = spout(cold('ab-a--a-b-----a|')).pipe(
      byValue(stateful({ ...counter, ttl: 5 })),
      ack(),
    );
    expectObservable(output).toBe('xx-y--z-x-----x|', { x: 1, y: 2, z: 3 });
  });
});

/** Drops the result of a mutation, which would count as the next state. */
const mutate = (_result: unknown) => {};

class Tally {
  [immerable] = true;
  n = 0;
}

describe.each([
  ['an object', { n: 0 }, (s) => mutate(s.n++), (s) => s.n],
  ['a returned object', { n: 0 }, (s) => ({ n: s.n + 1 }), (s) => s.n],
  [
    'a factory of one shared object',
    (
      (shared) => () =>
        shared
    )({ n: 0 }),
    (s) => mutate(s.n++),
    (s) => s.n,
  ],
  ['an array', [], (s) => void s.push({}), (s) => s.length],
  ['a Map', new Map([['n', { n: 0 }]]), (s) => mutate(s.get('n').n++), (s) => s.get('n').n],
  ['a Set', new Set(), (s) => void s.add(s.size), (s) => s.size],
  ['an immerable class', new Tally(), (s) => mutate(s.n++), (s) => s instanceof Tally && s.n],
  ['a typed array', new Uint32Array(2), (s) => mutate(s[0]++), (s) => s[0]],
  [
    'a nested typed array',
    { histogram: new Uint32Array(2) },
    (s) => mutate(s.histogram[0]++),
    (s) => s.histogram[0],
  ],
  [
    'a Buffer in a Map',
    new Map([[1, [Buffer.alloc(1)]]]),
    (s) => mutate(s.get(1)[0][0]++),
    (s) => s.get(1)[0][0],
  ],
  [
    'bytes that an update adds',
    {},
    (s) => mutate((s.bytes ??= new Uint8Array(1))[0]++),
    (s) => s.bytes[0],
  ],
  ['a date', new Date(0), (s) => void s.setTime(+s + 1), Number],
  ['a nested date', { at: new Date(0) }, (s) => void s.at.setTime(+s.at + 1), (s) => +s.at],
])('%s', (_, initial, update, read) => {
  test('is not shared between keys, and outputs stay as they were emitted', async () => {
    const states = await valuesOf(
      spout(['a', 'b', 'a', 'a']).pipe(byValue(stateful({ initial, update })), ack()),
    );
    expect(states.map(read)).toEqual([1, 1, 2, 3]);
  });

  test.each(['update', 'emit'])('is left as it was by a throw in %s', async (where) => {
    const fail = failOn([1, 2, 3]);
    const bolt = stateful({
      initial,
      key: () => 'one',
      update(state, n) {
        const next = update(state);
        if (where === 'update') fail(n);
        return next;
      },
      emit: (state, n) => (fail(n), read(state)),
    });
    expect(await valuesOf(spout([1, 2, 3]).pipe(replay(), bolt, ack()))).toEqual([1, 2, 3]);
  });
});

test("the app's values are neither frozen nor changed", async () => {
  const rows = [{ seen: 0 }, { seen: 0 }];
  const bolt = stateful({
    initial: [],
    update(list, row) {
      for (const earlier of list) earlier.seen++;
      list.push(row);
    },
  });
  expect((await valuesOf(spout(rows).pipe(bolt, ack())))[1]).toEqual([{ seen: 1 }, { seen: 0 }]);
  expect(rows).toEqual([{ seen: 0 }, { seen: 0 }]);
  expect(rows.some(Object.isFrozen)).toBe(false);
});

describe('bad input', () => {
  class Account {}
  const causeOf = async (options) =>
    (await errorOf(spout([1]).pipe(replay(), stateful(options), ack()))).cause;

  test('a class instance is refused by name', async () => {
    const refused = stormError('INVALID_STATE', 'Account');
    expect(() => stateful({ initial: { account: new Account() }, update() {} })).toThrow(refused);
    expect(await causeOf({ initial: [], update: (list) => void list.push(new Account()) })).toEqual(
      refused,
    );
    expect(await causeOf({ initial: null, update: () => new Account() })).toEqual(refused);
  });

  test('an asynchronous update is refused', async () => {
    const refused = stormError('INVALID_STATE', 'must be synchronous');
    for (const initial of [0, {}])
      expect(await causeOf({ initial, update: async () => {} })).toEqual(refused);
  });

  test('circular state is refused', async () => {
    const loop = {};
    loop.self = loop;
    expect(await causeOf({ initial: 0, update: () => loop })).toEqual(
      stormError('INVALID_STATE', 'circular'),
    );
  });

  test('an update that both mutates and returns is told to do one', async () => {
    expect(await causeOf({ initial: [], update: (list, n) => list.push(n) })).toEqual(
      stormError('INVALID_STATE', 'changed the state and also returned 1'),
    );
  });

  test('a key that a nested grouping has replaced is not guessed', async () => {
    const bolt = pipe(
      fieldsGrouping(
        () => 0,
        1,
        execute((n) => [n]),
      ),
      stateful(counter),
    );
    const error = await errorOf(spout([1]).pipe(byValue(bolt), ack()));
    expect(error.cause).toEqual(stormError('NO_KEY', 'the key option'));
  });

  test('options are checked', () => {
    expect(() => stateful({ initial: 0 })).toThrow(
      stormError('INVALID_ARGUMENT', 'update must be a function'),
    );
    expect(() => stateful({ ...counter, ttl: '1h' })).toThrow(
      stormError('INVALID_ARGUMENT', 'ttl'),
    );
    expect(() => stateful({ ...counter, seed: 0 })).toThrow(stormError('UNKNOWN_OPTION', 'seed'));
  });
});

test.each([
  ['a tally', { n: 0 }],
  ['nested state', { n: 0, list: [] }],
])('an update of %s gives a new object only if it changes something', async (_, initial) => {
  const bolt = stateful({ initial, update: (state, n: number) => mutate((state.n = n)) });
  const [first, same, changed] = await valuesOf(spout([1, 1, 2]).pipe(bolt, ack()));
  expect(same).toBe(first);
  expect([first.n, changed.n]).toEqual([1, 2]);
});
