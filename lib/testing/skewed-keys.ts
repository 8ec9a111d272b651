import type { Arbitrary } from 'fast-check';
import { check, checkOptions, COUNT, type Rule } from '../errors/check.ts';
import { fastCheck } from './fast-check.ts';
import { randomFrom } from './random.ts';

export interface SkewOptions {
  /** How many different keys there can be. Default 100. */
  readonly keys?: number;
  /** The key of rank r comes in proportion to 1 / r ** skew: 0 is even, 1 is like words. Default 1. */
  readonly skew?: number;
  /** Adds a key that takes this share of the list, from 0 to 1. Default 0. */
  readonly hot?: number;
  /** Default 1. */
  readonly minLength?: number;
  /** Default 1000. */
  readonly maxLength?: number;
}

const MAX_SIZE = 1_000_000;
const SIZE: Rule = [
  `a positive integer of at most ${MAX_SIZE}`,
  (n) => COUNT[1](n) && Number(n) <= MAX_SIZE,
];

/**
 * A fast-check arbitrary for lists of string keys in which a few are far more common than the rest.
 * Each list names its keys differently, so the common ones fall on different tasks.
 *
 * @example
 * skewedKeys({ hot: 0.5 }).map((users) => users.map((user) => ({ user, cost: 1 })))
 */
export function skewedKeys(options: SkewOptions = {}): Arbitrary<string[]> {
  checkOptions('skewedKeys', options, {
    keys: SIZE,
    skew: ['a number of 0 or more', (n) => Number.isFinite(n) && Number(n) >= 0],
    hot: ['a number from 0 to 1', (n) => typeof n === 'number' && n >= 0 && n <= 1],
    minLength: SIZE,
    maxLength: SIZE,
  });
  const { keys = 100, skew = 1, hot = 0, minLength = 1 } = options;
  const { maxLength = Math.max(1000, minLength) } = options;
  check('skewedKeys', 'maxLength', maxLength, [
    `at least minLength, ${minLength}`,
    () => maxLength >= minLength,
  ]);
  const fc = fastCheck('skewedKeys');
  let total = 0;
  const bounds = Float64Array.from({ length: keys }, (_, rank) => (total += (rank + 1) ** -skew));
  // A list shrinks to its own beginning, which keeps both its keys and its skew.
  const lengths = fc.integer({ min: minLength, max: maxLength });
  return fc.tuple(lengths, fc.noShrink(fc.noBias(fc.nat(36 ** 3 - 1)))).map(([length, seed]) => {
    const random = randomFrom(seed);
    const key = (): string | number => (random() < hot ? 'hot' : rankOf(random() * total, bounds));
    return Array.from({ length }, () => `${seed.toString(36)}-${key()}`);
  });
}

/** The first rank, from 1, whose bound is above `point`. */
function rankOf(point: number, bounds: Float64Array): number {
  let [low, high] = [0, bounds.length - 1];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (bounds[middle]! > point) high = middle;
    else low = middle + 1;
  }
  return low + 1;
}
