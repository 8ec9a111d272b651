import { expect, test } from 'vitest';
import { show } from '../../lib/errors/show.ts';

test.each([
  ['a\n', '"a\\n"'],
  [7n, '7n'],
  [undefined, 'undefined'],
  [{}, '{}'],
  [{ a: [1, { b: 2 }] }, '{ a: [1, { … }] }'],
  [[1, 2, 3, 4, 5, 6, 7], '[1, 2, 3, 4, 5, 6, …]'],
  [new Date(0), 'Date(1970-01-01T00:00:00.000Z)'],
  [new TypeError('no'), 'TypeError: no'],
  [new Map(), 'a Map'],
  [new ArrayBuffer(1), 'an ArrayBuffer'],
])('%o is shown as %s', (value, text) => expect(show(value)).toBe(text));

test('long and circular values stay short', () => {
  const loop = { text: 'x'.repeat(1e6) };
  loop.self = loop;
  expect(show(loop).length).toBeLessThan(125);
});

test('a value that cannot be read does not throw', () => {
  const { proxy, revoke } = Proxy.revocable({}, {});
  revoke();
  expect(show(proxy)).toBe('an unreadable object');
  expect(
    show({
      get total() {
        throw new Error('not loaded');
      },
    }),
  ).toBe('an unreadable object');
});
