import { check, checkOptions, COUNT, FUNCTION } from '../lib/errors/check.ts';
import { keyedBy } from '../lib/grouping/keyed-by.ts';
import { CountBolt, type CountResult, type CountWindow } from '../lib/time/count-bolt.ts';
import {
  AGGREGATE_RULES,
  gridOf,
  KEYED_RULES,
  type AggregateOptions,
  type KeyedOptions,
  type MergeOptions,
} from '../lib/time/options.ts';
import type { Bolt } from '../lib/tuple/bolt.ts';
import type { Sink } from '../lib/tuple/sink.ts';
import { stageOperator } from '../lib/tuple/stage.ts';

export interface CountWindowOptions<In, S, Out>
  extends AggregateOptions<In, S, Out, CountWindow>, MergeOptions<S>, KeyedOptions<In> {
  /** How many values make a window. */
  readonly size: number;
  /** Emits a key's last `size` values after every `slide` of them. Default: `size`. */
  readonly slide?: number;
}

/**
 * Emits a window for every so many values of a key. The end of input emits what is left over.
 *
 * @example
 * countWindow({ size: 100, initial: 0, update: (sum, order) => sum + order.total })
 */
export function countWindow<In, S = In[], Out = CountResult<S>>(
  options: CountWindowOptions<In, S, Out>,
): Bolt<In, Out> {
  const operator = 'countWindow';
  checkOptions(operator, options, {
    size: COUNT,
    slide: COUNT,
    ...AGGREGATE_RULES,
    merge: FUNCTION,
    ...KEYED_RULES,
  });
  const { size, slide = size, key, volatile = false, name = operator } = options;
  check(operator, 'size', size, COUNT);
  const windowing = gridOf(operator, { size, slide, offset: -size }, options);
  const emit = options.emit as ((state: S, window: CountWindow) => Out | undefined) | undefined;
  const parts = { name, volatile, windowing, slide, emit };
  const bolt: Bolt<In, Out> = stageOperator(
    name,
    (out: Sink<Out>, scope) => new CountBolt(scope, parts, out).input,
  );
  return keyedBy(name, key, bolt);
}
