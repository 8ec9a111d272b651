import type { Observable } from 'rxjs';
import type { KeySelector } from '../key/selector.ts';
import { partition } from './partition.ts';
import { fields } from './strategies.ts';

/** Gives a bolt keys of its own, if `key` is set, in place of those of the grouping before it. */
export function keyedBy<Value, In, Out>(
  name: string,
  key: KeySelector<Value> | undefined,
  bolt: (source: Observable<In>) => Observable<Out>,
): (source: Observable<In>) => Observable<Out> {
  return key === undefined ? bolt : partition(name, fields(key), 1, bolt);
}
