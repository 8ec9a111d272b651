import { NO_PATH, succeeds, type Path } from './identity.ts';
import type { Label, Parcel } from './parcel.ts';
import { decodeIds, encodeIds } from './text.ts';

/** A batch that a task has emitted, with the index of the input behind each of its values. */
export interface Output extends Parcel {
  readonly causes: readonly number[];
}

/** The values of one batch that a task has applied, and what it emitted for them. */
export interface Entry {
  readonly id: number;
  readonly origin: string;
  readonly sending: string;
  readonly first: number;
  readonly last: number;
  /** Their numbers and paths, which are decoded only after a replay. */
  readonly ids: string;
  readonly outputs: Output[];
}

/** What to do with a batch. */
export interface Verdict {
  /** The indexes of the values to apply. Absent if that is all of them. */
  readonly fresh: readonly number[] | undefined;
  /** The record of those values, in that order. */
  readonly entry: Entry;
  /** For the rest: where they were applied, by entry and index, unless their trees are done. */
  readonly repeats: ReadonlyMap<Entry, ReadonlySet<number>>;
}

interface Account {
  floor: number;
  entries: Entry[];
  /** When a batch last came. */
  seenAt: number;
}

/** Milliseconds after which nothing from a dead process can still be on its way. */
const STRAGGLE = 3 * 3_600_000;

const NO_REPEATS: Verdict['repeats'] = new Map();

/**
 * Which values a task's state has taken in, so that none is applied twice. What lies below its
 * origin's floor is done and needs no record, so memory follows the open trees.
 *
 * No value comes twice in one sending, and nearly all come in their origin's first. Only a replay
 * is looked up value by value.
 */
export class Ledger {
  private readonly accounts = new Map<string, Account>();
  private readonly onChange: ((key: number | string, value: unknown) => void) | undefined;
  private nextId = 0;
  private sweptAt = Date.now();

  /** `onChange` hears of entries by id and floors by origin, with `undefined` once they are gone. */
  constructor(onChange?: (key: number | string, value: unknown) => void) {
    this.onChange = onChange;
  }

  /** Takes back what `onChange` was told. */
  restore(saved: Iterable<readonly [unknown, unknown]>): void {
    for (const [key, value] of saved) {
      const origin = typeof key === 'string' ? key : (value as Entry).origin;
      const account = this.accounts.get(origin) ?? { floor: 0, entries: [], seenAt: Date.now() };
      this.accounts.set(origin, account);
      if (typeof key === 'string') {
        account.floor = value as number;
      } else {
        account.entries.push(value as Entry);
        this.nextId = Math.max(this.nextId, (key as number) + 1);
      }
    }
  }

  admit(label: Label, seqs: readonly number[], paths: readonly Path[]): Verdict {
    const account = this.prune(label);
    const [first, last] = rangeOf(seqs);
    const suspects = account.entries.filter(
      (entry) => entry.sending !== label.sending && entry.first <= last && first <= entry.last,
    );
    if (suspects.length === 0 && first >= account.floor) {
      const entry = this.record(account, label, seqs, paths, [first, last]);
      return { fresh: undefined, entry, repeats: NO_REPEATS };
    }
    const known = new Map<string, readonly [Entry, number]>();
    for (const entry of suspects) {
      const ids = decodeIds(entry.ids);
      ids[0].forEach((seq, at) => known.set(`${seq} ${ids[1][at]}`, [entry, at]));
    }
    const fresh: number[] = [];
    const repeats = new Map<Entry, Set<number>>();
    seqs.forEach((seq, index) => {
      if (paths[index] === NO_PATH) return void fresh.push(index);
      if (seq < account.floor) return;
      const [entry, at] = known.get(`${seq} ${paths[index]}`) ?? [];
      if (entry) repeats.set(entry, (repeats.get(entry) ?? new Set<number>()).add(at!));
      else fresh.push(index);
    });
    const kept = fresh.map((index) => seqs[index]!);
    const entry = this.record(
      account,
      label,
      kept,
      fresh.map((index) => paths[index]!),
      rangeOf(kept),
    );
    return { fresh, entry, repeats };
  }

  private record(
    account: Account,
    { origin, sending }: Label,
    seqs: readonly number[],
    paths: readonly Path[],
    [first, last]: readonly [number, number],
  ): Entry {
    const ids = encodeIds(seqs, paths);
    const entry = { id: this.nextId++, origin, sending, first, last, ids, outputs: [] };
    if (seqs.length > 0) {
      account.entries.push(entry);
      this.onChange?.(entry.id, entry);
    }
    return entry;
  }

  private prune({ origin, floor }: Label): Account {
    const now = Date.now();
    const account = this.accounts.get(origin) ?? { floor: 0, entries: [], seenAt: now };
    this.accounts.set(origin, account);
    account.seenAt = now;
    if (now - this.sweptAt > STRAGGLE) this.sweep(now);
    if (floor > account.floor) {
      this.raise(account, floor);
      this.onChange?.(origin, floor);
    }
    return account;
  }

  /** Forgets the origins of processes that have long been silent, and whose successors have not. */
  private sweep(now: number): void {
    this.sweptAt = now;
    const all = [...this.accounts];
    const live = all.filter(([, { seenAt }]) => now - seenAt <= STRAGGLE).map(([name]) => name);
    for (const [name, account] of all) {
      if (live.includes(name) || !live.some((other) => succeeds(other, name))) continue;
      this.raise(account, Infinity);
      this.accounts.delete(name);
      this.onChange?.(name, undefined);
    }
  }

  private raise(account: Account, floor: number): void {
    account.floor = floor;
    account.entries = account.entries.filter(({ id, last }) => {
      if (last < floor) this.onChange?.(id, undefined);
      return last >= floor;
    });
  }
}

function rangeOf(seqs: readonly number[]): [number, number] {
  let [first, last] = [Infinity, -Infinity];
  for (const seq of seqs) {
    if (seq < first) first = seq;
    if (seq > last) last = seq;
  }
  return [first, last];
}
