import { isDeepStrictEqual } from 'node:util';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { hashKey } from '../../lib/key/hash.ts';
import { KeyMap } from '../../lib/key/key-map.ts';
import { toKey } from '../../lib/key/key.ts';
import { stormError, upTo } from '../support.ts';

function same(a: unknown, b: unknown): boolean {
  const map = new KeyMap();
  map.set(toKey(a), true);
  const found = map.get(toKey(b)) === true;
  if (found) expect(hashKey(toKey(a))).toBe(hashKey(toKey(b)));
  return found;
}

const leaf = fc.constantFrom(
  1,
  1n,
  '1',
  '1;',
  '1:1',
  '',
  '[',
  '[]',
  null,
  'null',
  undefined,
  true,
  NaN,
  new Date(1),
  Uint8Array.of(1),
);
const { key } = fc.letrec((tie) => ({
  key: fc.oneof(
    { maxDepth: 2 },
    leaf,
    fc.array(tie('key'), { maxLength: 2 }),
    fc.dictionary(fc.constantFrom('a', 'b', '1:a'), tie('key'), {
      maxKeys: 2,
      noNullPrototype: true,
    }),
  ),
}));

test('keys are the same exactly when their content is', () => {
  const keys = fc.sample(key, { seed: 3, numRuns: 150 });
  const wrong = keys.flatMap((a) =>
    keys.filter((b) => same(a, structuredClone(b)) !== isDeepStrictEqual(a, b)),
  );
  expect(wrong).toEqual([]);
});

test.each([
  [0, -0],
  [[0], [-0]],
  [
    { a: 1, b: 2 },
    { b: 2, a: 1 },
  ],
  [{ a: 1 }, Object.assign(Object.create(null), { a: 1 })],
  [Buffer.from('xab').subarray(1), Uint8Array.of(97, 98)],
])('%o and %o are one key', (a, b) => expect(same(a, b)).toBe(true));

test('hashes are fixed, since stored state is placed by them', () => {
  const keys = ['', 'the', 'שלום🙂', 7, 0.5, 7n, null, ['a', 1], { a: new Date(0) }];
  expect(keys.map((each) => hashKey(toKey(each)))).toMatchInlineSnapshot(`
    [
      725515275,
      84363768,
      148247500,
      415870660,
      528981332,
      1005493976,
      777591879,
      124654380,
      940568387,
    ]
  `);
});

test.each([
  ['multiples of the task count', (n) => n * 12],
  ['timestamps', (n) => 1.7e12 + n * 1000],
  ['similar strings', (n) => `user-${n}`],
  ['pairs', (n) => [n % 100, Math.floor(n / 100)]],
])('%s spread evenly', (_, keyOf) => {
  const counts = upTo(12).fill(0);
  for (const n of upTo(12_000)) counts[hashKey(toKey(keyOf(n))) % 12]++;
  expect(Math.max(...counts)).toBeLessThan(1120);
});

test('what has no content to compare is refused by name', () => {
  const loop = [];
  loop.push(loop, loop);
  for (const [value, message] of [
    [Symbol('id'), 'Symbol(id)'],
    [new Map(), 'Map'],
    [{ user: new (class User {})() }, 'User'],
    [loop, 'circular'],
  ]) {
    expect(() => toKey(value)).toThrow(stormError('INVALID_KEY', message));
  }
});
