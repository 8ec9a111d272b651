import { EVERY_KEY, isComposite, LOST_KEY, NO_KEY, toKey, type Key } from '../key/key.ts';

/** A key as plain data: a primitive as it is, a composite key in an array, or a marker's name. */
export type SavedKey =
  | Exclude<Key, object | symbol>
  | readonly [value: unknown]
  | { readonly marker: string };

export function saveKey(key: Key): SavedKey {
  if (typeof key === 'symbol') return { marker: key.description! };
  return isComposite(key) ? [key.value] : key;
}

export function loadKey(saved: SavedKey): Key {
  if (typeof saved !== 'object' || saved === null) return saved;
  if ('marker' in saved)
    return [EVERY_KEY, LOST_KEY].find((marker) => marker.description === saved.marker) ?? NO_KEY;
  return toKey(saved[0]);
}

/** The entries of one stage's keyed state in one task. A state of `undefined` is a deleted key. */
export interface SavedState {
  readonly component: string;
  readonly taskIndex: number;
  /** The stage's position among the task's keepsakes. */
  readonly slot: number;
  readonly keys: SavedKey[];
  readonly states: unknown[];
}

/** An unfinished tuple, and where it goes on: in a task, at its entry, or before its grouping. */
export interface SavedTuple {
  readonly value: unknown;
  readonly key: SavedKey;
  /** The spout value at the root of its tree, where that was at hand. */
  readonly root: unknown;
  /** Names a tuple on probation, so that the deaths that it causes add up. A reader may ignore it. */
  readonly id?: string;
  readonly component: string;
  readonly at:
    | { readonly taskIndex: number; readonly holder: number }
    | { readonly taskIndex: number; readonly edge: number }
    | { readonly taskIndex?: undefined; readonly edge: number };
}

export interface SavedPosition {
  readonly component: string;
  readonly taskIndex: number;
  readonly position: unknown;
  /** In a rebalance: the source has ended, and is not to be opened again. */
  readonly exhausted?: boolean;
}

/** What some tasks hold: all of it, or in a checkpoint the state that has changed. */
export interface Snapshot {
  readonly state: SavedState[];
  readonly positions: SavedPosition[];
  readonly tuples: SavedTuple[];
}

/** One worker's part of a checkpoint. */
export interface Cut extends Snapshot {
  /** The component whose unfinished tuples could not be saved, if any. */
  readonly blockedBy: string | undefined;
}

export function mergeSnapshots(parts: readonly Snapshot[]): Snapshot {
  return {
    state: parts.flatMap((part) => part.state),
    positions: parts.flatMap((part) => part.positions),
    tuples: parts.flatMap((part) => part.tuples),
  };
}
