import type { Rule } from '../errors/check.ts';
import { hashKey, mix } from '../key/hash.ts';

export const SEED: Rule = ['an integer', Number.isInteger];

/** Numbers from 0 up to 1, in a sequence that depends on `seed` alone. */
export function randomFrom(seed: string | number): () => number {
  let state = hashKey(seed);
  return () => mix((state = (state + 0x9e3779b9) | 0)) / 2 ** 30;
}
