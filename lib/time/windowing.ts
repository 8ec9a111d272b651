import type { Key } from '../key/key.ts';

/** What one key has open. It is plain data, since checkpoints save it. */
export interface Entry {
  /** When to look at it next. The bolt keeps this. */
  due: number;
}

/** Takes a result, with the latest time that belongs to it. */
export type Publish<Result> = (result: Result, key: Key, time: number) => void;

/** The times at which a kind of window can give results. */
export interface Scale {
  /** The latest such time that is not after `time`. A watermark moves in these steps. */
  floor(time: number): number;
  /** No result that is still to come at this watermark has an earlier time. */
  next(watermark: number): number;
  /**
   * How far before a result's time lie the moments that a later window may take as its timestamp,
   * such as its start. Ascending.
   */
  readonly reaches: readonly number[];
}

/** One kind of window or join: what it keeps for a key, with no notion of tuples or clocks. */
export interface Windowing<In, E extends Entry, Result> extends Scale {
  /** The settings that give saved entries their meaning. */
  readonly shape: string;
  create(): E;
  /** Whether a result that the value belongs to may be out already. */
  isLate(entry: E | undefined, time: number, watermark: number): boolean;
  /** Returns a time by which `close` must be called. If it throws, it has changed nothing. */
  add(entry: E, value: In, time: number, key: Key, publish: Publish<Result>): number;
  /** Publishes what ends at `due`. Returns the next such time, or `Infinity` if nothing is left. */
  close(entry: E, due: number, key: Key, publish: Publish<Result>): number;
  /** The watermark at which the entry has given all its results. */
  horizon(entry: E): number;
  adopt(entry: E): void;
  /** Finishes a result inside the attempt to emit it, so that a throw is retried. */
  finish?(result: Result): Result;
}

/** A window of one key. `start` is inside it and `end` is not. */
export interface TimeWindow {
  readonly key: unknown;
  readonly start: number;
  readonly end: number;
}

export interface WindowResult<S> extends TimeWindow {
  readonly value: S;
}
