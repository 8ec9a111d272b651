import { keyValue, type Key } from '../key/key.ts';
import type { Aggregate, Merger } from './aggregate.ts';
import {
  allOf,
  dropFirst,
  firstOf,
  indexAfter,
  insertAt,
  lastOf,
  removeAt,
  type Timeline,
} from './timeline.ts';
import type { Entry, Publish, Windowing, WindowResult } from './windowing.ts';

interface Session<S> {
  /** The time of its first value. */
  at: number;
  /** One gap after its last value. */
  end: number;
  state: S;
}

export interface SessionsEntry<S> extends Entry, Timeline<Session<S>> {
  /** The end of the key's last emitted session. An earlier value would have been part of it. */
  closedUntil: number;
}

/**
 * A value covers one gap from its time, and values whose stretches overlap are one session. An
 * entry outlives its last session by a gap, after which the watermark alone shows what is late.
 */
export class Sessions<In, S> implements Windowing<In, SessionsEntry<S>, WindowResult<S>> {
  readonly shape: string;
  readonly reaches: readonly number[];
  private readonly gap: number;
  private readonly aggregate: Aggregate<S, In>;
  private readonly merge: Merger<S>;

  constructor(gap: number, aggregate: Aggregate<S, In>, merge: Merger<S>) {
    this.gap = gap;
    this.aggregate = aggregate;
    this.merge = merge;
    this.shape = `gap ${gap}`;
    this.reaches = [0, 1, gap];
  }

  floor(time: number): number {
    return time;
  }

  next(watermark: number): number {
    return watermark;
  }

  create(): SessionsEntry<S> {
    return { due: Infinity, items: [], head: 0, closedUntil: -Infinity };
  }

  isLate(entry: SessionsEntry<S> | undefined, time: number, watermark: number): boolean {
    if (time + this.gap > watermark) return entry !== undefined && time < entry.closedUntil;
    // Only the first open session can reach this far back.
    return time < ((entry && firstOf(entry))?.at ?? Infinity);
  }

  add(entry: SessionsEntry<S>, value: In, time: number, key: Key): number {
    const { aggregate } = this;
    const { items } = entry;
    const given = keyValue(key);
    const end = time + this.gap;
    const index = indexAfter(entry, time);
    const before =
      index > entry.head && time < items[index - 1]!.end ? items[index - 1] : undefined;
    const after = index < items.length && items[index]!.at < end ? items[index] : undefined;
    const session = before ?? after;
    if (!session) {
      insertAt(entry, index, {
        at: time,
        end,
        state: aggregate.next(aggregate.fresh(), value, given),
      });
      return end;
    }
    let state = aggregate.next(session.state, value, given);
    if (before && after) {
      state = this.merge(state, after.state, given);
      removeAt(entry, index);
    }
    session.state = state;
    session.at = Math.min(session.at, time);
    session.end = Math.max(session.end, end, after?.end ?? end);
    return session.end;
  }

  close(entry: SessionsEntry<S>, due: number, key: Key, publish: Publish<WindowResult<S>>): number {
    const session = firstOf(entry);
    // The session may have grown since this time was asked for.
    if (session && session.end <= due) {
      const { at: start, end, state } = session;
      dropFirst(entry);
      entry.closedUntil = end;
      publish({ key: keyValue(key), start, end, value: state }, key, end);
    }
    const forgetAt = entry.closedUntil + this.gap;
    return firstOf(entry)?.end ?? (forgetAt > due ? forgetAt : Infinity);
  }

  horizon(entry: SessionsEntry<S>): number {
    return lastOf(entry)?.end ?? entry.closedUntil;
  }

  adopt(entry: SessionsEntry<S>): void {
    for (const { state } of allOf(entry)) this.aggregate.adopt(state);
  }
}
