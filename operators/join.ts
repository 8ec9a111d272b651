import type { OperatorFunction } from 'rxjs';
import { check, checkOptions, DELAY, FUNCTION, oneOf, type Rule } from '../lib/errors/check.ts';
import { isPlainObject } from '../lib/errors/show.ts';
import { Join, type JoinResult } from '../lib/time/join.ts';
import { TIME_RULES, type TimeOptions } from '../lib/time/options.ts';
import { timedOperator } from '../lib/time/timed-operator.ts';
import type { Tuple } from '../lib/tuple/tuple.ts';

type JoinType = 'inner' | 'left';

/** The right side of a result. Where both sides have one type, `isLeft` cannot narrow it. */
type RightOf<In, Left, Type> =
  | ([In] extends [Left] ? In : Exclude<In, Left>)
  | (Type extends 'left' ? undefined : never);

export interface JoinOptions<
  In,
  Left extends In,
  Type extends JoinType,
  Out,
  Late = never,
> extends TimeOptions<NoInfer<In>, Late> {
  /** Tells the values of the left stream from those of the right. */
  readonly isLeft: ((value: In) => value is Left) | ((value: In) => boolean);
  /** How many milliseconds a right value may be before or after a left one. */
  readonly within: number | { readonly before: number; readonly after: number };
  /** With `'left'`, a left value that meets no partner is emitted alone. Default `'inner'`. */
  readonly type?: Type;
  /** Gives a pair's output, or `undefined` for none. Default: `{ key, left, right }`. */
  readonly emit?: (
    left: Left,
    right: RightOf<In, Left, Type>,
    key: unknown,
  ) => Out | undefined | void;
}

const WITHIN: Rule = [
  '0 or more milliseconds, or { before, after } with such a number for each',
  (within) =>
    isPlainObject(within)
      ? Object.keys(within).length === 2 && DELAY[1](within.before) && DELAY[1](within.after)
      : DELAY[1](within),
];

/**
 * Pairs the values of two streams that have the same key and are close in time. It takes both
 * streams as one input: `merge` them in a pipe, or list them in a topology.
 *
 * @example
 * merge(spout(orders), spout(payments)).pipe(
 *   join({ key: 'orderId', isLeft: (value) => 'items' in value, within: 60_000, timestamp: 'time' }),
 * )
 */
export function join<
  // `merge` gives a union of tuples, from which only the tuple's own type can be inferred.
  Input extends Tuple<unknown> = Tuple<unknown>,
  In = Input['value'],
  Left extends In = In,
  Type extends JoinType = 'inner',
  Out = JoinResult<Left, RightOf<In, Left, Type>>,
  Late = never,
>(
  options: JoinOptions<In, Left, Type, Out, Late>,
): OperatorFunction<Input & NoInfer<Tuple<In>>, Tuple<Out | NoInfer<Late>>> {
  checkOptions('join', options, {
    isLeft: FUNCTION,
    within: WITHIN,
    type: oneOf('inner', 'left'),
    emit: FUNCTION,
    ...TIME_RULES,
  });
  const { isLeft, within, type } = options;
  check('join', 'isLeft', isLeft, FUNCTION);
  check('join', 'within', within, WITHIN);
  const bounds = typeof within === 'number' ? { before: within, after: within } : within;
  const emit = options.emit as ((left: In, right: unknown, key: unknown) => Out) | undefined;
  return timedOperator(
    'join',
    options,
    new Join<In>({ isLeft, ...bounds, outer: type === 'left' }),
    (pair) => (emit ? emit(pair.left, pair.right, pair.key) : (pair as Out)),
  );
}
