import { StormError } from '../errors/storm-error.ts';
import { keyValue, type Key } from '../key/key.ts';
import { dropFirst, firstOf, indexAfter, insertAt, lastOf, type Timeline } from './timeline.ts';
import type { Entry, Publish, Windowing } from './windowing.ts';

export interface JoinResult<Left, Right> {
  readonly key: unknown;
  readonly left: Left;
  readonly right: Right;
}

export interface JoinRule<In> {
  readonly isLeft: (value: In) => boolean;
  /** A right value matches from `before` ms before a left value to `after` ms after it. */
  readonly before: number;
  readonly after: number;
  /** A left value that met no partner is a result too. */
  readonly outer: boolean;
}

interface Row<In> {
  readonly at: number;
  readonly value: In;
  matched: boolean;
}

export interface JoinEntry<In> extends Entry {
  readonly left: Timeline<Row<In>>;
  readonly right: Timeline<Row<In>>;
}

type Pair<In> = JoinResult<In, In | undefined>;

/** An interval join. A value is kept until the watermark has passed its last possible partner. */
export class Join<In> implements Windowing<In, JoinEntry<In>, Pair<In>> {
  readonly shape: string;
  readonly reaches: readonly number[];
  private readonly rule: JoinRule<In>;

  constructor(rule: JoinRule<In>) {
    this.rule = rule;
    this.shape = `before ${rule.before}, after ${rule.after}`;
    this.reaches = [Math.max(rule.before, rule.after) + 1];
  }

  floor(time: number): number {
    return time;
  }

  next(watermark: number): number {
    return watermark;
  }

  create(): JoinEntry<In> {
    return { due: Infinity, left: { items: [], head: 0 }, right: { items: [], head: 0 } };
  }

  isLate(_entry: unknown, time: number, watermark: number): boolean {
    return time < watermark;
  }

  add(entry: JoinEntry<In>, value: In, time: number, key: Key, publish: Publish<Pair<In>>): number {
    if (typeof key === 'symbol') {
      const message = 'a join needs keys. Put it behind a fields grouping, or give the key option.';
      throw new StormError('NO_KEY', message, { permanent: true });
    }
    const { before, after, isLeft } = this.rule;
    const left = isLeft(value);
    const own = left ? entry.left : entry.right;
    const other = left ? entry.right : entry.left;
    const earliest = time - (left ? before : after);
    const reach = left ? after : before;
    const row = { at: time, value, matched: false };
    insertAt(own, indexAfter(own, time), row);
    const stop = indexAfter(other, time + reach);
    let index = stop;
    while (index > other.head && other.items[index - 1]!.at >= earliest) index--;
    for (; index < stop; index++) {
      const partner = other.items[index]!;
      row.matched = partner.matched = true;
      const pair = {
        key: keyValue(key),
        left: left ? value : partner.value,
        right: left ? partner.value : value,
      };
      publish(pair, key, Math.max(time, partner.at));
    }
    return expiry(row, reach);
  }

  close({ left, right }: JoinEntry<In>, due: number, key: Key, publish: Publish<Pair<In>>): number {
    const { before, after, outer } = this.rule;
    while (expiry(firstOf(right), before) <= due) dropFirst(right);
    while (expiry(firstOf(left), after) <= due) {
      const { value, matched } = firstOf(left)!;
      dropFirst(left);
      if (outer && !matched)
        publish({ key: keyValue(key), left: value, right: undefined }, key, due);
    }
    return Math.min(expiry(firstOf(left), after), expiry(firstOf(right), before));
  }

  horizon({ left, right }: JoinEntry<In>): number {
    const { before, after } = this.rule;
    const ends = [expiry(lastOf(left), after), expiry(lastOf(right), before)];
    return Math.max(...ends.filter(Number.isFinite));
  }

  adopt(): void {}
}

/** The bounds are inclusive, so a row must outlast a watermark that is just at its bound. */
function expiry(row: Row<unknown> | undefined, reach: number): number {
  return row ? Math.floor(row.at + reach) + 1 : Infinity;
}
