import type { OperatorFunction } from 'rxjs';
import { partition } from '../lib/grouping/partition.ts';
import { direct } from '../lib/grouping/strategies.ts';
import type { Pipeline } from '../lib/grouping/task-input.ts';
import type { ValueOf } from '../lib/tuple/tuple.ts';

/**
 * Sends each value to the task whose index `choose` gives.
 *
 * @example
 * jobs$.pipe(directGrouping((job) => job.shard, 4, map(work)))
 */
export function directGrouping<In, Out>(
  choose: (value: NoInfer<ValueOf<In>>, taskCount: number) => number,
  tasks: number,
  pipeline: Pipeline<In, Out>,
): OperatorFunction<In, Out> {
  return partition('directGrouping', direct(choose), tasks, pipeline);
}
