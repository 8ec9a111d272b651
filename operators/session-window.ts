import { check, checkOptions, FUNCTION } from '../lib/errors/check.ts';
import { concatenate, merger, type Merger } from '../lib/time/aggregate.ts';
import {
  AGGREGATE_RULES,
  aggregateOf,
  SPAN,
  TIME_RULES,
  windowEmit,
  type AggregateOptions,
  type MergeOptions,
  type TimeOptions,
} from '../lib/time/options.ts';
import { Sessions } from '../lib/time/sessions.ts';
import { timedOperator } from '../lib/time/timed-operator.ts';
import type { WindowResult } from '../lib/time/windowing.ts';
import type { Bolt } from '../lib/tuple/bolt.ts';

export interface SessionWindowOptions<In, S, Out, Late = never>
  extends AggregateOptions<In, S, Out>, MergeOptions<S>, TimeOptions<In, Late> {
  /** A key's session ends after this many milliseconds without a value. */
  readonly gap: number;
}

/**
 * Groups each key's values into bursts. A session runs from its first value to one `gap` after its
 * last. On event time, `update` needs `merge`, for a value that turns out to bridge two sessions.
 *
 * @example
 * sessionWindow({ gap: 1_800_000, timestamp: 'time', emit: (clicks) => clicks.length })
 */
export function sessionWindow<In, S = In[], Out = WindowResult<S>, Late = never>(
  options: SessionWindowOptions<In, S, Out, Late>,
): Bolt<In, Out | NoInfer<Late>> {
  const operator = 'sessionWindow';
  checkOptions(operator, options, {
    gap: SPAN,
    ...AGGREGATE_RULES,
    merge: FUNCTION,
    ...TIME_RULES,
  });
  const { gap, initial, update, merge, timestamp } = options;
  check(operator, 'gap', gap, SPAN);
  const aggregate = aggregateOf(operator, options);
  // Values that come in the order of their time never bridge two sessions.
  if (update && timestamp !== undefined) {
    const expected = 'a function that combines the states of two sessions which a value bridges';
    check(operator, 'merge', merge, [expected, FUNCTION[1]]);
  }
  const combine = merge
    ? merger(initial as S, merge)
    : (concatenate as Merger<unknown> as Merger<S>);
  const windowing = new Sessions(gap, aggregate, combine);
  return timedOperator(operator, options, windowing, windowEmit(options.emit));
}
