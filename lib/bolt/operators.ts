import type { Observable, OperatorFunction } from 'rxjs';
import { check, checkOptions, FUNCTION, type Rules } from '../errors/check.ts';
import { isPlainObject } from '../errors/show.ts';
import { piped } from '../tuple/stage.ts';

export type AnyOperator = OperatorFunction<unknown, unknown>;

/** Splits the arguments of a scope such as `perTuple` into one operator and its options. */
export function operatorsAndOptions<O extends object>(
  name: string,
  args: readonly unknown[],
  rules: Rules<O>,
): [operator: AnyOperator, options: O] {
  const last = args.at(-1);
  const hasOptions = isPlainObject(last) || (last === undefined && args.length > 1);
  const options = ((hasOptions && last) || {}) as O;
  const operators = (hasOptions ? args.slice(0, -1) : args) as AnyOperator[];
  checkOptions(name, options, rules);
  for (const operator of operators) check(name, 'each operator', operator, FUNCTION);
  const all = (source: Observable<unknown>): Observable<unknown> => {
    for (const operator of operators) source = piped(name, operator(source));
    return source;
  };
  return [all, options];
}
