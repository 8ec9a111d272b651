import type { OperatorFunction } from 'rxjs';
import { partition } from '../lib/grouping/partition.ts';
import { all } from '../lib/grouping/strategies.ts';
import type { Pipeline } from '../lib/grouping/task-input.ts';

/**
 * Sends every value to every task.
 *
 * @example
 * settings$.pipe(allGrouping(4, tap(apply)))
 */
export function allGrouping<In, Out>(
  tasks: number,
  pipeline: Pipeline<In, Out>,
): OperatorFunction<In, Out> {
  return partition('allGrouping', all(), tasks, pipeline);
}
