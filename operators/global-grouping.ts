import type { OperatorFunction } from 'rxjs';
import { partition } from '../lib/grouping/partition.ts';
import { global } from '../lib/grouping/strategies.ts';
import type { Pipeline } from '../lib/grouping/task-input.ts';

/**
 * Sends every value to the lowest task.
 *
 * @example
 * counts$.pipe(globalGrouping(4, scan((sum, n) => sum + n, 0)))
 */
export function globalGrouping<In, Out>(
  tasks: number,
  pipeline: Pipeline<In, Out>,
): OperatorFunction<In, Out> {
  return partition('globalGrouping', global(), tasks, pipeline);
}
