import type { OperatorFunction } from 'rxjs';
import { partition } from '../lib/grouping/partition.ts';
import { localOrShuffle } from '../lib/grouping/strategies.ts';
import type { Pipeline } from '../lib/grouping/task-input.ts';

/**
 * Shuffles among the tasks on the sender's worker. In a pipe, that is all of them.
 *
 * @example
 * values$.pipe(localOrShuffleGrouping(4, map(work)))
 */
export function localOrShuffleGrouping<In, Out>(
  tasks: number,
  pipeline: Pipeline<In, Out>,
): OperatorFunction<In, Out> {
  return partition('localOrShuffleGrouping', localOrShuffle(), tasks, pipeline);
}
