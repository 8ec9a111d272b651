import {
  ANYTHING,
  BOOLEAN,
  check,
  checkOptions,
  DURATION,
  FUNCTION,
  TEXT,
} from '../lib/errors/check.ts';
import { keyedBy } from '../lib/grouping/keyed-by.ts';
import { KEY_SELECTOR, type KeySelector } from '../lib/key/selector.ts';
import { Reducer, type Reduction } from '../lib/state/reducer.ts';
import { StatefulSink } from '../lib/state/stateful.ts';
import type { Bolt } from '../lib/tuple/bolt.ts';
import type { Sink } from '../lib/tuple/sink.ts';
import { stageOperator } from '../lib/tuple/stage.ts';

export interface StatefulOptions<S, In, Out> extends Reduction<S, In> {
  /** Gives the output for the updated state, or `undefined` for none. Default: the state. */
  readonly emit?: (state: S, value: In, key: unknown) => Out | undefined | void;
  /** Keeps state by this key, in place of the grouping's. */
  readonly key?: KeySelector<In>;
  /** Milliseconds without a value after which a key's state is forgotten. */
  readonly ttl?: number;
  /** Accepts that a crash loses the state, though its input has been acked. */
  readonly volatile?: boolean;
  /** What errors and dead letters call the bolt in a pipe. */
  readonly name?: string;
}

/**
 * Keeps state for each key of the grouping that it runs in, or else for each task. A failed attempt
 * changes nothing, so a retry never counts twice.
 *
 * @example
 * stateful({ initial: 0, update: (count) => count + 1, emit: (count, word) => ({ word, count }) })
 */
export function stateful<In, S, Out = S>(options: StatefulOptions<S, In, Out>): Bolt<In, Out> {
  checkOptions('stateful', options, {
    initial: ANYTHING,
    update: FUNCTION,
    emit: FUNCTION,
    key: KEY_SELECTOR,
    ttl: DURATION,
    volatile: BOOLEAN,
    name: TEXT,
  });
  check('stateful', 'update', options.update, FUNCTION);
  const { key, ttl, volatile = false, name = 'stateful' } = options;
  const emit = (options.emit ?? ((state: S): unknown => state)) as (
    state: S,
    value: In,
    key: unknown,
  ) => Out | undefined;
  const parts = { reducer: new Reducer(options), emit, ttl, volatile };
  const bolt: Bolt<In, Out> = stageOperator(
    name,
    (out: Sink<Out>, scope) => new StatefulSink(scope, name, parts, out),
  );
  return keyedBy(name, key, bolt);
}
