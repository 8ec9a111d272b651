import fc from 'fast-check';
import { hashKey } from 'rxstorm';
import { checkGrouping, skewedKeys } from 'rxstorm/testing';
import { describe, expect, test } from 'vitest';
import * as builtIn from '../../lib/grouping/strategies.ts';

const values = skewedKeys({ maxLength: 60 });
const key = (value) => value;
const check = (grouping, guarantees) =>
  checkGrouping(grouping, { values, runs: 40, seed: 1, ...guarantees });

describe('the built-in groupings keep their guarantees', () => {
  const halfHot = skewedKeys({ hot: 0.5, skew: 0, minLength: 500, maxLength: 500 });
  test.each([
    ['shuffle', builtIn.shuffle(), { balance: 1, avoidsBusy: true }],
    ['local or shuffle', builtIn.localOrShuffle(), { balance: 1, local: true }],
    ['fields', builtIn.fields(key), {}],
    ['partial key', builtIn.partialKey(key), { tasksPerKey: 2 }],
    [
      'partial key, with half the traffic on one key,',
      builtIn.partialKey(key),
      { values: halfHot, tasks: 10, tasksPerKey: 2, balance: 3.2, runs: 10 },
    ],
    ['all', builtIn.all(), { delivery: 'all', balance: 1 }],
    ['global', builtIn.global(), { key: () => 'the same' }],
  ])('%s does', (_, grouping, guarantees) => {
    expect(() => check(grouping, guarantees)).not.toThrow();
  });
});

describe('a broken guarantee is found', () => {
  const stickyPerSender = {
    key,
    prepare({ count }) {
      const homes = new Map();
      return (value) => homes.get(value) ?? homes.set(value, homes.size % count).get(value);
    },
  };
  const spillsWhenBusy = {
    key,
    prepare: (targets) => (_, routed) => {
      const home = hashKey(routed) % targets.count;
      return targets.load(home) > 0 ? (home + 1) % targets.count : home;
    },
  };
  test.each([
    [(_, { count }) => count, {}, 'a task is an integer from 0 to 0'],
    [(value, { count }) => value.length / count, { tasks: 16 }, 'a task is an integer'],
    [() => undefined, {}, 'it chose undefined'],
    [() => [], {}, 'delivery is "one"'],
    [() => [0, 0], { delivery: 'any' }, 'gets it twice'],
    [() => 0, { delivery: 'all' }, 'with 2 tasks'],
    [(value) => value.tenant.length, {}, 'it threw on'],
    [stickyPerSender, {}, 'All senders must agree'],
    [spillsWhenBusy, {}, 'tasksPerKey is 1'],
    [builtIn.fields(key), { balance: 1.5 }, 'a balance of 1.5 allows'],
    [builtIn.shuffle(), { local: true }, 'on another worker'],
    [builtIn.global(), { avoidsBusy: true }, 'backed up'],
  ])('%#: $2', (grouping, guarantees, message) => {
    expect(() => check(grouping, guarantees)).toThrow(message);
  });

  test('the error has the smallest case, and the seed', () => {
    const evenOnly = (n) => (n > 10 ? -1 : 0);
    expect(() => check(evenOnly, { values: fc.array(fc.nat(100)), seed: 7 })).toThrow(
      expect.objectContaining({
        code: 'GROUPING_BROKEN',
        value: { tasks: 1, values: [11] },
        message: expect.stringContaining('{ seed: 7 }'),
      }),
    );
  });
});

test.each([
  [{ values: undefined }, 'values must be a fast-check arbitrary'],
  [{ values: fc.nat() }, 'checkGrouping: what values gives must be an array'],
  [{ tasksPerKey: 2 }, 'tasksPerKey needs a key'],
  [{ tasks: [4, 2] }, 'tasks must be'],
])('bad guarantees are refused: %#', (guarantees, message) => {
  expect(() => check(() => 0, guarantees)).toThrow(message);
});

describe('skewedKeys', () => {
  const shares = (options) => {
    const [keys] = fc.sample(skewedKeys({ minLength: 20_000, ...options }), {
      numRuns: 1,
      seed: 1,
    });
    const counts = new Map();
    for (const each of keys) counts.set(each, (counts.get(each) ?? 0) + 1 / keys.length);
    return [...counts.values()].sort((a, b) => b - a);
  };
  const near = (numbers) => numbers.map((n) => expect.closeTo(n, 1.7));

  test("follows Zipf's law", () =>
    expect(shares({ keys: 3 })).toEqual(near([6 / 11, 3 / 11, 2 / 11])));

  test('gives a hot key its share', () =>
    expect(shares({ keys: 2, skew: 0, hot: 0.6 })).toEqual(near([0.6, 0.2, 0.2])));

  test('refuses lengths that contradict each other', () =>
    expect(() => skewedKeys({ minLength: 5, maxLength: 4 })).toThrow('at least minLength'));
});
