import { keyValue, type Key } from '../key/key.ts';
import type { Aggregate, Merger } from './aggregate.ts';
import { Grid, type GridOptions } from './grid.ts';
import {
  allOf,
  dropFirst,
  firstOf,
  indexAfter,
  insertAt,
  lastOf,
  type Timeline,
} from './timeline.ts';
import type { Entry, Publish, Windowing, WindowResult } from './windowing.ts';

/** Two sums on which `merge` threw. The attempt to emit their window tries again. */
interface Unmerged<S> {
  readonly __unmerged: readonly [Sum<S>, Sum<S>];
}

type Sum<S> = S | Unmerged<S>;

const isUnmerged = <S>(sum: Sum<S>): sum is Unmerged<S> =>
  typeof sum === 'object' && sum !== null && '__unmerged' in sum;

/** A stretch of time whose values all belong to the same windows. */
interface Pane<S> {
  /** Its start. */
  readonly at: number;
  /** The ends of its first and last windows. */
  readonly first: number;
  readonly last: number;
  state: Sum<S>;
}

/** The timeline has the panes that still take values. The others are a queue on two stacks. */
export interface PanesEntry<S> extends Entry, Timeline<Pane<S>> {
  /** Oldest last. Each state is the sum of its own pane and all the later ones in this stack. */
  older: Pane<S>[];
  /** Oldest first. */
  newer: Pane<S>[];
  newerSum: Sum<S> | undefined;
}

/**
 * Sliding windows over panes. A value costs one update, and a result about three merges, however
 * many windows overlap. Merges keep the order of time, so they need only be associative.
 */
export class PaneWindows<In, S>
  extends Grid
  implements Windowing<In, PanesEntry<S>, WindowResult<S>>
{
  private readonly aggregate: Aggregate<S, In>;
  private readonly merge: Merger<S>;

  constructor(options: GridOptions, aggregate: Aggregate<S, In>, merge: Merger<S>) {
    super(options);
    this.shape += ', with merge';
    this.aggregate = aggregate;
    this.merge = merge;
  }

  create(): PanesEntry<S> {
    return { due: Infinity, items: [], head: 0, older: [], newer: [], newerSum: undefined };
  }

  add(entry: PanesEntry<S>, value: In, time: number, key: Key): number {
    const { aggregate } = this;
    const first = this.next(time);
    const last = this.last(time);
    const at = Math.max(first - this.slide, last - this.size);
    const index = indexAfter(entry, at);
    const pane = index > entry.head ? entry.items[index - 1] : undefined;
    if (pane?.at === at) {
      pane.state = aggregate.next(pane.state as S, value, keyValue(key));
    } else {
      const state = aggregate.next(aggregate.fresh(), value, keyValue(key));
      insertAt(entry, index, { at, first, last, state });
    }
    return first;
  }

  close(entry: PanesEntry<S>, due: number, key: Key, publish: Publish<WindowResult<S>>): number {
    const given = keyValue(key);
    const { older, newer } = entry;
    for (let pane = firstOf(entry); pane && pane.first <= due; pane = firstOf(entry)) {
      dropFirst(entry);
      entry.newerSum = newer.length > 0 ? this.sum(entry.newerSum!, pane.state, given) : pane.state;
      newer.push(pane);
    }
    let sum = older.length > 0 ? older.at(-1)!.state : entry.newerSum!;
    if (older.length > 0 && newer.length > 0) sum = this.sum(sum, entry.newerSum!, given);
    while ((older.at(-1) ?? newer[0])?.last === due) {
      if (older.length === 0) this.turnOver(entry, given);
      older.pop();
    }
    publish({ key: given, start: due - this.size, end: due, value: sum as S }, key, due);
    return older.length + newer.length > 0 ? due + this.slide : (firstOf(entry)?.first ?? Infinity);
  }

  finish(result: WindowResult<S>): WindowResult<S> {
    if (!isUnmerged(result.value)) return result;
    const value = statesIn<S>(result.value).reduce((a, b) => this.merge(a, b, result.key));
    return { ...result, value };
  }

  horizon(entry: PanesEntry<S>): number {
    return (lastOf(entry) ?? entry.newer.at(-1) ?? entry.older[0]!).last;
  }

  adopt(entry: PanesEntry<S>): void {
    const panes = [...allOf(entry), ...entry.older, ...entry.newer];
    for (const sum of [entry.newerSum, ...panes.map((pane) => pane.state)]) {
      for (const state of statesIn(sum as Sum<S>)) this.aggregate.adopt(state);
    }
  }

  private turnOver(entry: PanesEntry<S>, key: unknown): void {
    const { older, newer } = entry;
    for (let pane = newer.pop(); pane; pane = newer.pop()) {
      if (older.length > 0) pane.state = this.sum(pane.state, older.at(-1)!.state, key);
      older.push(pane);
    }
    entry.newerSum = undefined;
  }

  private sum(earlier: Sum<S>, later: Sum<S>, key: unknown): Sum<S> {
    try {
      if (!isUnmerged(earlier) && !isUnmerged(later)) return this.merge(earlier, later, key);
    } catch {
      // There is no tuple to fail here. `finish` meets the error again, unless it has passed.
    }
    return { __unmerged: [earlier, later] };
  }
}

function statesIn<S>(sum: Sum<S>): S[] {
  const states: S[] = [];
  for (const rest = [sum]; rest.length > 0;) {
    const part = rest.pop() as Sum<S>;
    if (isUnmerged(part)) rest.push(part.__unmerged[1], part.__unmerged[0]);
    else states.push(part);
  }
  return states;
}
