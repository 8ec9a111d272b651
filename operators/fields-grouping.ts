import type { OperatorFunction } from 'rxjs';
import { partition } from '../lib/grouping/partition.ts';
import { fields } from '../lib/grouping/strategies.ts';
import type { Pipeline } from '../lib/grouping/task-input.ts';
import type { KeySelector } from '../lib/key/selector.ts';
import type { ValueOf } from '../lib/tuple/tuple.ts';

/**
 * Sends all values with equal keys to the same task, in order. Keys compare by content.
 *
 * @example
 * clicks$.pipe(fieldsGrouping('userId', 4, perKey(scan((sum, click) => sum + click.cost, 0))))
 */
export function fieldsGrouping<In, Out>(
  key: NoInfer<KeySelector<ValueOf<In>>>,
  tasks: number,
  pipeline: Pipeline<In, Out>,
): OperatorFunction<In, Out> {
  return partition('fieldsGrouping', fields(key), tasks, pipeline);
}
