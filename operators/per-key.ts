import type { OperatorFunction as Op } from 'rxjs';
import { LastingSink } from '../lib/bolt/lasting.ts';
import { operatorsAndOptions } from '../lib/bolt/operators.ts';
import { BOOLEAN, DURATION } from '../lib/errors/check.ts';
import { stageOperator } from '../lib/tuple/stage.ts';
import type { Tuple, ValueOf } from '../lib/tuple/tuple.ts';
import type { PerTaskOptions } from './per-task.ts';

export interface PerKeyOptions extends PerTaskOptions {
  /** Milliseconds without a value after which a key's subscription is completed and forgotten. */
  readonly ttl?: number;
}

/** What the operators see. `In` comes from the pipe around them, or else from their own input `V`. */
type Given<In, V> = unknown extends In ? V : NoInfer<ValueOf<In>>;

/** Tuples in give tuples out. */
type Like<In, Out> = [In] extends [Tuple<unknown>] ? Tuple<Out> : Out;

/**
 * Gives each key of the grouping its own subscription of stock operators. It takes plain values or
 * tuples, which it treats as `perTask` does.
 *
 * @example
 * clicks$.pipe(fieldsGrouping('userId', 4, perKey(debounceTime(300), { ttl: 60_000 })))
 */
export function perKey<V, A, B, C, D, E, F, In = V>(
  op1: Op<Given<In, V>, A>,
  op2: Op<A, B>,
  op3: Op<B, C>,
  op4: Op<C, D>,
  op5: Op<D, E>,
  op6: Op<E, F>,
  options?: PerKeyOptions,
): Op<In, Like<In, F>>;
export function perKey<V, A, B, C, D, E, In = V>(
  op1: Op<Given<In, V>, A>,
  op2: Op<A, B>,
  op3: Op<B, C>,
  op4: Op<C, D>,
  op5: Op<D, E>,
  options?: PerKeyOptions,
): Op<In, Like<In, E>>;
export function perKey<V, A, B, C, D, In = V>(
  op1: Op<Given<In, V>, A>,
  op2: Op<A, B>,
  op3: Op<B, C>,
  op4: Op<C, D>,
  options?: PerKeyOptions,
): Op<In, Like<In, D>>;
export function perKey<V, A, B, C, In = V>(
  op1: Op<Given<In, V>, A>,
  op2: Op<A, B>,
  op3: Op<B, C>,
  options?: PerKeyOptions,
): Op<In, Like<In, C>>;
export function perKey<V, A, B, In = V>(
  op1: Op<Given<In, V>, A>,
  op2: Op<A, B>,
  options?: PerKeyOptions,
): Op<In, Like<In, B>>;
export function perKey<V, A, In = V>(
  op1: Op<Given<In, V>, A>,
  options?: PerKeyOptions,
): Op<In, Like<In, A>>;
// Longest first: tried as the options of a shorter overload, an operator would lose its input's type.
export function perKey(...args: unknown[]): Op<unknown, unknown> {
  const rules = { ttl: DURATION, volatile: BOOLEAN };
  const [operator, { ttl = Infinity, volatile = false }] = operatorsAndOptions<PerKeyOptions>(
    'perKey',
    args,
    rules,
  );
  const options = { perKey: true, ttl, volatile };
  return stageOperator('perKey', (out, scope) => new LastingSink(scope, operator, options, out));
}
