import type { OperatorFunction as Op } from 'rxjs';
import { LastingSink } from '../lib/bolt/lasting.ts';
import { operatorsAndOptions } from '../lib/bolt/operators.ts';
import { BOOLEAN } from '../lib/errors/check.ts';
import type { Bolt } from '../lib/tuple/bolt.ts';
import { stageOperator } from '../lib/tuple/stage.ts';

export interface PerTaskOptions {
  /** Accepts that a crash loses what the operators hold, though its input has been acked. */
  readonly volatile?: boolean;
}

/**
 * Runs stock operators once for the task's life. A tuple is acked once it is handed in, and an
 * error ends the run, since what the operators held is gone.
 *
 * @example
 * perTask(distinctUntilChanged(), pairwise())
 */
export function perTask<In, A, B, C, D, E, F>(
  op1: Op<In, A>,
  op2: Op<A, B>,
  op3: Op<B, C>,
  op4: Op<C, D>,
  op5: Op<D, E>,
  op6: Op<E, F>,
  options?: PerTaskOptions,
): Bolt<In, F>;
export function perTask<In, A, B, C, D, E>(
  op1: Op<In, A>,
  op2: Op<A, B>,
  op3: Op<B, C>,
  op4: Op<C, D>,
  op5: Op<D, E>,
  options?: PerTaskOptions,
): Bolt<In, E>;
export function perTask<In, A, B, C, D>(
  op1: Op<In, A>,
  op2: Op<A, B>,
  op3: Op<B, C>,
  op4: Op<C, D>,
  options?: PerTaskOptions,
): Bolt<In, D>;
export function perTask<In, A, B, C>(
  op1: Op<In, A>,
  op2: Op<A, B>,
  op3: Op<B, C>,
  options?: PerTaskOptions,
): Bolt<In, C>;
export function perTask<In, A, B>(
  op1: Op<In, A>,
  op2: Op<A, B>,
  options?: PerTaskOptions,
): Bolt<In, B>;
export function perTask<In, A>(op1: Op<In, A>, options?: PerTaskOptions): Bolt<In, A>;
// Longest first: tried as the options of a shorter overload, an operator would lose its input's type.
export function perTask(...args: unknown[]): Bolt<unknown, unknown> {
  const [operator, { volatile = false }] = operatorsAndOptions<PerTaskOptions>('perTask', args, {
    volatile: BOOLEAN,
  });
  const options = { perKey: false, ttl: Infinity, volatile };
  return stageOperator('perTask', (out, scope) => new LastingSink(scope, operator, options, out));
}
