import type { OperatorFunction } from 'rxjs';
import { partition } from '../lib/grouping/partition.ts';
import { shuffle } from '../lib/grouping/strategies.ts';
import type { Pipeline } from '../lib/grouping/task-input.ts';

/**
 * Spreads values evenly over `tasks` subscriptions of `pipeline`. A backed-up task gets fewer.
 *
 * @example
 * spout(urls).pipe(shuffleGrouping(8, execute(download)), ack())
 */
export function shuffleGrouping<In, Out>(
  tasks: number,
  pipeline: Pipeline<In, Out>,
): OperatorFunction<In, Out> {
  return partition('shuffleGrouping', shuffle(), tasks, pipeline);
}
