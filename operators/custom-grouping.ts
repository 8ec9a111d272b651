import type { OperatorFunction } from 'rxjs';
import { partition } from '../lib/grouping/partition.ts';
import { custom, type Strategy } from '../lib/grouping/strategies.ts';
import type { Pipeline } from '../lib/grouping/task-input.ts';
import type { ValueOf } from '../lib/tuple/tuple.ts';

/**
 * Sends each value to the task, or the tasks, that `strategy` picks.
 *
 * @example
 * orders$.pipe(customGrouping((order, { count }) => (order.urgent ? 0 : count - 1), 2, map(ship)))
 */
export function customGrouping<In, Out>(
  strategy: NoInfer<Strategy<ValueOf<In>>>,
  tasks: number,
  pipeline: Pipeline<In, Out>,
): OperatorFunction<In, Out> {
  return partition('customGrouping', custom(strategy), tasks, pipeline);
}
