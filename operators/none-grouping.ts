import type { OperatorFunction } from 'rxjs';
import { partition } from '../lib/grouping/partition.ts';
import { shuffle } from '../lib/grouping/strategies.ts';
import type { Pipeline } from '../lib/grouping/task-input.ts';

/**
 * Says that it does not matter which task gets a value. As in Storm, it shuffles.
 *
 * @example
 * values$.pipe(noneGrouping(4, map(work)))
 */
export function noneGrouping<In, Out>(
  tasks: number,
  pipeline: Pipeline<In, Out>,
): OperatorFunction<In, Out> {
  return partition('noneGrouping', shuffle('none'), tasks, pipeline);
}
