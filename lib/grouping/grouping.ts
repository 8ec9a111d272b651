import type { Key } from '../key/key.ts';

/** The tasks that a grouping chooses among, by index from 0. */
export interface Targets {
  readonly count: number;
  /** How many tuples wait at a task. 0 means that it keeps up. */
  load(index: number): number;
  /** Whether a task runs on the sender's worker. */
  isLocal(index: number): boolean;
}

/** One task's index, or those of several (or none). */
export type Choice = number | readonly number[];

/** The choice of a grouping that has none to make. A router need not call it. */
export const FIRST_TASK = (): number => 0;

/** How values are divided among tasks. The built-in groupings implement this too. */
export interface Grouping<T> {
  /** What errors, plans and the dashboard call it. */
  readonly name?: string;
  /** Gives each value a key: its order is kept, and `stateful` and `perKey` keep state by it. */
  readonly key?: (value: T) => unknown;
  /** Any task will do, so a value may wait at the sender until one has room. */
  readonly anyTask?: boolean;
  /** Called once per sender. Pass the second argument of the result to `hashKey`. */
  prepare(targets: Targets): (value: T, key: Key) => Choice;
}
