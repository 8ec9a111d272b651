import type { CallContext } from '../bolt/call-context.ts';
import type { Outputs } from '../bolt/execute.ts';
import {
  ANYTHING,
  BOOLEAN,
  check,
  COUNT,
  DELAY,
  DURATION,
  FUNCTION,
  TEXT,
  type Rule,
  type Rules,
} from '../errors/check.ts';
import { StormError } from '../errors/storm-error.ts';
import { KEY_SELECTOR, type KeySelector } from '../key/selector.ts';
import { Reducer, type Reduction } from '../state/reducer.ts';
import { collect, merger, type Aggregate, type Merge } from './aggregate.ts';
import { GridWindows, type GridOptions } from './grid.ts';
import { PaneWindows } from './panes.ts';

import { TIMESTAMP_SELECTOR, type TimestampSelector } from './timestamp.ts';
import type { Entry, TimeWindow, Windowing, WindowResult } from './windowing.ts';

export interface KeyedOptions<In> {
  /** Goes by this key, in place of the grouping's. */
  readonly key?: KeySelector<In>;
  /** Accepts that a crash loses what is open, though its input has been acked. */
  readonly volatile?: boolean;
  /** What errors and dead letters call the bolt in a pipe. */
  readonly name?: string;
}

export interface TimeOptions<In, Late> extends KeyedOptions<In> {
  /** Each value's event time. Without it, a value's time is the moment at which it arrives. */
  readonly timestamp?: TimestampSelector<In>;
  /** How many milliseconds a value may be behind the newest before it. Default 0. */
  readonly lag?: number;
  /** Milliseconds after which a silent input stops holding the others back. Default 30,000. */
  readonly idleTimeout?: number;
  /**
   * Takes each value that comes after its results are out, and may give outputs as the function of
   * `execute` does. Without it, such a value is dead-lettered or errors the stream.
   */
  readonly late?: (value: In, context: CallContext) => Outputs<Late>;
}

/** Without `initial` and `update`, a window's state is the array of its values. */
export interface AggregateOptions<In, S, Out, Window = TimeWindow> extends Partial<
  Reduction<S, In>
> {
  /** Gives a window's output, or `undefined` for none. Default: the window with its `value`. */
  readonly emit?: (state: S, window: Window) => Out | undefined | void;
}

export interface MergeOptions<S> {
  /** Combines two states of one key. Like `update`, it mutates the first or returns a new one. */
  readonly merge?: Merge<S>;
}

export const KEYED_RULES: Rules<KeyedOptions<never>> = {
  key: KEY_SELECTOR,
  volatile: BOOLEAN,
  name: TEXT,
};

export const TIME_RULES: Rules<TimeOptions<never, never>> = {
  timestamp: TIMESTAMP_SELECTOR,
  lag: DELAY,
  idleTimeout: DURATION,
  late: FUNCTION,
  ...KEYED_RULES,
};

export const AGGREGATE_RULES: Rules<AggregateOptions<never, never, never>> = {
  initial: ANYTHING,
  update: FUNCTION,
  emit: FUNCTION,
};

export const SPAN: Rule = ['a positive whole number of milliseconds', COUNT[1]];
export const OFFSET: Rule = ['a whole number of milliseconds', Number.isSafeInteger];

/** Each value is in this many windows at most. A day that slides by the second is within it. */
const MAX_OVERLAP = 100_000;

export function aggregateOf<In, S>(
  operator: string,
  options: Partial<Reduction<S, In>> & MergeOptions<S>,
): Aggregate<S, In> {
  const { initial, update, merge } = options;
  if (initial === undefined && update === undefined && merge === undefined) {
    return collect() as Aggregate<unknown, In> as Aggregate<S, In>;
  }
  check(operator, 'update', update, FUNCTION);
  check(operator, 'initial', initial, ['the state of a new window', () => 'initial' in options]);
  return new Reducer(options as Reduction<S, In>);
}

/** Tumbling or sliding windows, over time or over the positions of a key's values. */
export function gridOf<In, S>(
  operator: string,
  grid: GridOptions,
  options: Partial<Reduction<S, In>> & MergeOptions<S>,
): Windowing<In, Entry, WindowResult<S>> {
  const { size, slide } = grid;
  const least = Math.ceil(size / MAX_OVERLAP);
  check(operator, 'slide', slide, [
    `from ${least} to the size, ${size}, so that each value is in 1 to ${MAX_OVERLAP} windows`,
    () => slide >= least && slide <= size,
  ]);
  const aggregate = aggregateOf(operator, options);
  if (!options.merge || size === slide) return new GridWindows(grid, aggregate);
  return new PaneWindows(grid, aggregate, merger(options.initial as S, options.merge));
}

export function windowEmit<S, Out>(
  emit: AggregateOptions<never, S, Out>['emit'],
): (result: WindowResult<S>) => Out | undefined {
  if (!emit) return (result) => result as Out;
  return ({ key, start, end, value }) => emit(value, { key, start, end }) as Out | undefined;
}

export function refuseWithoutTimestamp(
  operator: string,
  options: TimeOptions<never, unknown>,
): void {
  for (const option of ['lag', 'idleTimeout', 'late'] as const) {
    if (options[option] === undefined) continue;
    const message = `${option} is for event time. Give the timestamp option too, or leave ${option} out to go by the time of arrival.`;
    throw new StormError('INVALID_ARGUMENT', message, { component: operator });
  }
}
