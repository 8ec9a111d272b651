import { check, checkOptions } from '../lib/errors/check.ts';
import {
  AGGREGATE_RULES,
  gridOf,
  OFFSET,
  SPAN,
  TIME_RULES,
  windowEmit,
  type AggregateOptions,
  type TimeOptions,
} from '../lib/time/options.ts';
import { timedOperator } from '../lib/time/timed-operator.ts';
import type { WindowResult } from '../lib/time/windowing.ts';
import type { Bolt } from '../lib/tuple/bolt.ts';

export interface TumblingWindowOptions<In, S, Out, Late = never>
  extends AggregateOptions<In, S, Out>, TimeOptions<In, Late> {
  /** The length of a window, in milliseconds. */
  readonly size: number;
  /** Windows start this many milliseconds after the multiples of `size`. Default 0. */
  readonly offset?: number;
}

/**
 * Cuts each key's values into windows of one length that do not overlap, and emits each window that
 * has a value once, when its time is over.
 *
 * @example
 * tumblingWindow({ size: 60_000, timestamp: 'time', initial: 0, update: (count) => count + 1 })
 */
export function tumblingWindow<In, S = In[], Out = WindowResult<S>, Late = never>(
  options: TumblingWindowOptions<In, S, Out, Late>,
): Bolt<In, Out | NoInfer<Late>> {
  const operator = 'tumblingWindow';
  checkOptions(operator, options, {
    size: SPAN,
    offset: OFFSET,
    ...AGGREGATE_RULES,
    ...TIME_RULES,
  });
  const { size, offset = 0 } = options;
  check(operator, 'size', size, SPAN);
  const windowing = gridOf(operator, { size, slide: size, offset }, options);
  return timedOperator(operator, options, windowing, windowEmit(options.emit));
}
