import type { OperatorFunction as Op } from 'rxjs';
import { operatorsAndOptions } from '../lib/bolt/operators.ts';
import { PerTupleHandler } from '../lib/bolt/per-tuple.ts';
import { Runner } from '../lib/bolt/runner.ts';
import type { Bolt } from '../lib/tuple/bolt.ts';
import { stageOperator } from '../lib/tuple/stage.ts';
import { EXECUTE_RULES, type ExecuteOptions } from './execute.ts';

/**
 * Runs stock operators once for each value. Completion acks the tuple and releases its outputs; an
 * error fails it.
 *
 * @example
 * perTuple(filter((url) => url !== ''), mergeMap((url) => fromFetch(url)), { concurrency: 8 })
 */
export function perTuple<In, A, B, C, D, E, F>(
  op1: Op<In, A>,
  op2: Op<A, B>,
  op3: Op<B, C>,
  op4: Op<C, D>,
  op5: Op<D, E>,
  op6: Op<E, F>,
  options?: ExecuteOptions,
): Bolt<In, F>;
export function perTuple<In, A, B, C, D, E>(
  op1: Op<In, A>,
  op2: Op<A, B>,
  op3: Op<B, C>,
  op4: Op<C, D>,
  op5: Op<D, E>,
  options?: ExecuteOptions,
): Bolt<In, E>;
export function perTuple<In, A, B, C, D>(
  op1: Op<In, A>,
  op2: Op<A, B>,
  op3: Op<B, C>,
  op4: Op<C, D>,
  options?: ExecuteOptions,
): Bolt<In, D>;
export function perTuple<In, A, B, C>(
  op1: Op<In, A>,
  op2: Op<A, B>,
  op3: Op<B, C>,
  options?: ExecuteOptions,
): Bolt<In, C>;
export function perTuple<In, A, B>(
  op1: Op<In, A>,
  op2: Op<A, B>,
  options?: ExecuteOptions,
): Bolt<In, B>;
export function perTuple<In, A>(op1: Op<In, A>, options?: ExecuteOptions): Bolt<In, A>;
// Longest first: tried as the options of a shorter overload, an operator would lose its input's type.
export function perTuple(...args: unknown[]): Bolt<unknown, unknown> {
  const [operator, options] = operatorsAndOptions<ExecuteOptions>('perTuple', args, EXECUTE_RULES);
  const { concurrency = 1, name = 'perTuple' } = options;
  return stageOperator(
    name,
    (out, scope) => new Runner(scope, name, concurrency, new PerTupleHandler(operator, out), out),
  );
}
