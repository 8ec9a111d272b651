import { keyValue, type Key } from '../key/key.ts';
import type { Aggregate } from './aggregate.ts';
import {
  allOf,
  dropFirst,
  firstOf,
  indexAfter,
  insertAt,
  lastOf,
  type Timeline,
} from './timeline.ts';
import type { Entry, Publish, Scale, Windowing, WindowResult } from './windowing.ts';

export interface GridOptions {
  readonly size: number;
  readonly slide: number;
  readonly offset: number;
}

/** Windows of one size that start at `offset` plus every multiple of `slide`. */
export class Grid implements Scale {
  readonly size: number;
  readonly slide: number;
  readonly reaches: readonly number[];
  shape: string;
  /** The end of some window. */
  private readonly origin: number;

  constructor({ size, slide, offset }: GridOptions) {
    this.size = size;
    this.slide = slide;
    this.origin = (offset + size) % slide;
    this.reaches = [0, 1, size];
    this.shape = `size ${size}, slide ${slide}, offset ${offset}`;
  }

  floor(time: number): number {
    // Rounding first keeps the division exact for times with a fraction.
    return Math.floor((Math.floor(time) - this.origin) / this.slide) * this.slide + this.origin;
  }

  /** The end of the first window that holds `time`. */
  next(time: number): number {
    return this.floor(time) + this.slide;
  }

  /** The end of the last window that holds `time`. */
  last(time: number): number {
    return this.floor(Math.floor(time) + this.size);
  }

  isLate(_entry: unknown, time: number, watermark: number): boolean {
    return time < watermark;
  }
}

interface Open<S> {
  /** The window's end. */
  readonly at: number;
  state: S;
}

export interface GridEntry<S> extends Entry, Timeline<Open<S>> {}

/** Keeps a state for each open window, so a value costs one update for each window that holds it. */
export class GridWindows<In, S>
  extends Grid
  implements Windowing<In, GridEntry<S>, WindowResult<S>>
{
  private readonly aggregate: Aggregate<S, In>;

  constructor(options: GridOptions, aggregate: Aggregate<S, In>) {
    super(options);
    this.aggregate = aggregate;
  }

  create(): GridEntry<S> {
    return { due: Infinity, items: [], head: 0 };
  }

  add(entry: GridEntry<S>, value: In, time: number, key: Key): number {
    const { items } = entry;
    // Most values of a tumbling window belong to the key's newest.
    if (this.size === this.slide && items.length > entry.head) {
      const open = items[items.length - 1]!;
      if (time < open.at && time >= open.at - this.size) {
        open.state = this.aggregate.next(open.state, value, keyValue(key));
        return open.at;
      }
    }
    return this.addToEach(entry, value, time, keyValue(key));
  }

  close(entry: GridEntry<S>, due: number, key: Key, publish: Publish<WindowResult<S>>): number {
    const { state } = firstOf(entry)!;
    dropFirst(entry);
    publish({ key: keyValue(key), start: due - this.size, end: due, value: state }, key, due);
    return firstOf(entry)?.at ?? Infinity;
  }

  horizon(entry: GridEntry<S>): number {
    return lastOf(entry)!.at;
  }

  adopt(entry: GridEntry<S>): void {
    for (const { state } of allOf(entry)) this.aggregate.adopt(state);
  }

  private addToEach(entry: GridEntry<S>, value: In, time: number, key: unknown): number {
    const { slide, aggregate } = this;
    const first = this.next(time);
    const last = this.last(time);
    const from = indexAfter(entry, first - slide);
    // Every update runs before any is kept, so that a throw leaves all the windows as they were.
    const states: S[] = [];
    for (let end = first, index = from; end <= last; end += slide) {
      const known = index < entry.items.length && entry.items[index]!.at === end;
      const state = known ? entry.items[index++]!.state : aggregate.fresh();
      states.push(aggregate.next(state, value, key));
    }
    for (let i = 0, index = from; i < states.length; i++, index++) {
      const at = first + i * slide;
      const open = index < entry.items.length ? entry.items[index] : undefined;
      if (open?.at === at) open.state = states[i]!;
      else index = insertAt(entry, index, { at, state: states[i]! });
    }
    return first;
  }
}
