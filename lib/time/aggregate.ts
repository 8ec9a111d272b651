import type { Draft } from 'immer';
import { Reducer, type Reduction } from '../state/reducer.ts';

/** Combines the states of two stretches of one key, as `update` would have over both. */
export type Merge<S> = (earlier: Draft<S>, later: S, key: unknown) => S | Draft<S> | void;

/** How a window's values become its state. A call that throws has changed nothing. */
export interface Aggregate<S, In> {
  fresh(): S;
  next(state: S, value: In, key: unknown): S;
  /** Prepares a state that came from a checkpoint. */
  adopt(state: S): void;
}

export type Merger<S> = (earlier: S, later: S, key: unknown) => S;

/** Keeps the values themselves. It cannot fail, so it needs no drafts and appends in place. */
export function collect<In>(): Aggregate<In[], In> {
  return {
    fresh: () => [],
    next(values, value): In[] {
      values.push(value);
      return values;
    },
    adopt(): void {},
  };
}

export function merger<S>(initial: Reduction<S, S>['initial'], merge: Merge<S>): Merger<S> {
  const reducer = new Reducer<S, S>({ initial, update: merge });
  return (earlier, later, key) => reducer.next(earlier, later, key);
}

/** Merges what `collect` has kept. */
export function concatenate(earlier: unknown, later: unknown): unknown {
  for (const value of later as unknown[]) (earlier as unknown[]).push(value);
  return earlier;
}
