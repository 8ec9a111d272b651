import type { OperatorFunction } from 'rxjs';
import { partition } from '../lib/grouping/partition.ts';
import { partialKey } from '../lib/grouping/strategies.ts';
import type { Pipeline } from '../lib/grouping/task-input.ts';
import type { KeySelector } from '../lib/key/selector.ts';
import type { ValueOf } from '../lib/tuple/tuple.ts';

/**
 * Sends each value to the less loaded of its key's two tasks, which evens out hot keys. Each of the
 * two holds part of the key's state, so merge their results downstream.
 *
 * @example
 * words$.pipe(partialKeyGrouping((word) => word, 10, perKey(count())))
 */
export function partialKeyGrouping<In, Out>(
  key: NoInfer<KeySelector<ValueOf<In>>>,
  tasks: number,
  pipeline: Pipeline<In, Out>,
): OperatorFunction<In, Out> {
  return partition('partialKeyGrouping', partialKey(key), tasks, pipeline);
}
