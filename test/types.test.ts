import { expect, test } from 'vitest';
import { tsc } from './tsc.ts';

test('examples infer their types, and likely mistakes do not compile', () => {
  expect(tsc('test/types')).toEqual({ status: 0, output: '' });
});
