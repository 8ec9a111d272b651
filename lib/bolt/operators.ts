import type { Observable, OperatorFunction } from 'rxjs';
import { check, checkOptions, FUNCTION, type Rules } from '../errors/check.ts';

export type AnyOperator = OperatorFunction<unknown, unknown>;

/** Splits the arguments of a scope such as `perTuple` into one operator and its options. */
export function operatorsAndOptions<O extends object>(
  name: string,
  args: readonly unknown[],
  rules: Rules<O>,
): [operator: AnyOperator, options: O] {
  const hasOptions = typeof args.at(-1) === 'object';
  const options = (hasOptions ? args.at(-1) : {}) as O;
  const operators = (hasOptions ? args.slice(0, -1) : args) as AnyOperator[];
  checkOptions(name, options, rules);
  for (const operator of operators) check(name, 'each operator', operator, FUNCTION);
  const all = (source: Observable<unknown>): Observable<unknown> =>
    operators.reduce((piped, operator) => operator(piped), source);
  return [all, options];
}
