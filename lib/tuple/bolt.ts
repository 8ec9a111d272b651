import type { OperatorFunction } from 'rxjs';
import type { Tuple } from './tuple.ts';

/** A step from tuples to tuples. Bolts compose with `pipe`. */
export type Bolt<In, Out> = OperatorFunction<Tuple<In>, Tuple<Out>>;
