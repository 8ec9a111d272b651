import { check, checkOptions, FUNCTION } from '../lib/errors/check.ts';
import {
  AGGREGATE_RULES,
  gridOf,
  OFFSET,
  SPAN,
  TIME_RULES,
  windowEmit,
  type AggregateOptions,
  type MergeOptions,
  type TimeOptions,
} from '../lib/time/options.ts';
import { timedOperator } from '../lib/time/timed-operator.ts';
import type { WindowResult } from '../lib/time/windowing.ts';
import type { Bolt } from '../lib/tuple/bolt.ts';

export interface SlidingWindowOptions<In, S, Out, Late = never>
  extends AggregateOptions<In, S, Out>, MergeOptions<S>, TimeOptions<In, Late> {
  /** The length of a window, in milliseconds. */
  readonly size: number;
  /** The milliseconds from the start of one window to the start of the next. */
  readonly slide: number;
  /** Windows start this many milliseconds after the multiples of `slide`. Default 0. */
  readonly offset?: number;
}

/**
 * Puts each key's values into overlapping windows. With `merge`, a value costs one `update`;
 * without, one for each window that holds it.
 *
 * @example
 * slidingWindow({
 *   size: 3_600_000,
 *   slide: 60_000,
 *   initial: 0,
 *   update: (count) => count + 1,
 *   merge: (a, b) => a + b,
 * })
 */
export function slidingWindow<In, S = In[], Out = WindowResult<S>, Late = never>(
  options: SlidingWindowOptions<In, S, Out, Late>,
): Bolt<In, Out | NoInfer<Late>> {
  const operator = 'slidingWindow';
  checkOptions(operator, options, {
    size: SPAN,
    slide: SPAN,
    offset: OFFSET,
    ...AGGREGATE_RULES,
    merge: FUNCTION,
    ...TIME_RULES,
  });
  const { size, slide, offset = 0 } = options;
  check(operator, 'size', size, SPAN);
  check(operator, 'slide', slide, SPAN);
  const windowing = gridOf(operator, { size, slide, offset }, options);
  return timedOperator(operator, options, windowing, windowEmit(options.emit));
}
