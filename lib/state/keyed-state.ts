import { asyncScheduler } from 'rxjs';
import { CachedKeyMap } from '../key/cached-key-map.ts';
import { ownKey, type Key } from '../key/key.ts';
import type { Scope } from '../tuple/scope.ts';
import type { Memory } from '../tuple/task.ts';
import { Timed, Timers } from '../tuple/timers.ts';

/** One key's state. Write it through `KeyedState.set`, or call `touch` after changing it in place. */
export class Cell<S> {
  readonly key: Key;
  state: S;
  /** It is already in the list of changes, or no such list is kept. */
  listed = true;
  expiry: Expiry<S> | undefined = undefined;

  constructor(key: Key, state: S) {
    this.key = key;
    this.state = state;
  }
}

class Expiry<S> extends Timed {
  readonly cell: Cell<S>;

  constructor(cell: Cell<S>) {
    super();
    this.cell = cell;
  }
}

export interface StateOptions<S> {
  /** The operator that keeps it. */
  readonly name: string;
  readonly volatile: boolean;
  /** Milliseconds after its last write at which a key is forgotten. */
  readonly ttl?: number | undefined;
  /** Called for each key that a checkpoint or a rebalance brings, before any tuple arrives. */
  readonly onRestore?: (cell: Cell<S>) => void;
}

/** A key's state as it is saved: with the time at which it expires, if it does. */
type Saved<S> = readonly [state: S, expiresAt?: number];

/** The state of one stage of one task, by key. Checkpoints and rebalancing find it on the host. */
export class KeyedState<S> implements Memory {
  readonly routable: boolean;
  private readonly byKey = new CachedKeyMap<Cell<S>>();
  private readonly options: StateOptions<S>;
  private readonly ttl: number;
  private readonly expiries: Timers<Expiry<S>> | undefined;
  private changed: Cell<S>[] | undefined;

  constructor(scope: Scope, options: StateOptions<S>) {
    const { name, volatile, ttl = Infinity } = options;
    this.options = options;
    this.routable = scope.task.routed;
    this.ttl = ttl;
    if (ttl < Infinity) this.expiries = new Timers(scope.lifetime, ({ cell }) => this.delete(cell));
    scope.task.host.keepsakes.push({ name, volatile, memory: this });
  }

  get size(): number {
    return this.byKey.size;
  }

  get(key: Key): Cell<S> | undefined {
    const cell = this.byKey.get(key);
    if (this.expiries === undefined) return cell;
    if (cell?.expiry === undefined || cell.expiry.due > asyncScheduler.now()) return cell;
    this.delete(cell);
    return undefined;
  }

  cells(): Cell<S>[] {
    return this.byKey.values();
  }

  /** Adds a key that has no cell. */
  add(key: Key, state: S): Cell<S> {
    const cell = this.create(key, state);
    this.touch(cell);
    return cell;
  }

  set(cell: Cell<S>, state: S): void {
    cell.state = state;
    this.touch(cell);
  }

  /** Records a write, which also restarts the key's `ttl`. */
  touch(cell: Cell<S>): void {
    if (this.changed !== undefined) this.list(cell);
    if (this.expiries !== undefined)
      this.expiries.start((cell.expiry ??= new Expiry(cell)), this.ttl);
  }

  /** Records a write that does not count as a sign of the key's life. */
  list(cell: Cell<S>): void {
    if (cell.listed) return;
    cell.listed = true;
    this.changed!.push(cell);
  }

  delete(cell: Cell<S>): void {
    this.byKey.delete(cell.key);
    if (cell.expiry) this.expiries!.stop(cell.expiry);
    this.list(cell);
  }

  entries(): [Key, Saved<S>][] {
    return this.cells().map((cell) => [cell.key, save(cell)]);
  }

  restore(entries: Iterable<readonly [Key, unknown]>): void {
    const saved = [...entries] as [Key, Saved<S>][];
    const now = asyncScheduler.now();
    const lastWrite = ([, expiresAt = Infinity]: Saved<S>): number =>
      Math.min(expiresAt - this.ttl, now);
    // Timers need their items in the order in which they fall due.
    if (this.expiries) saved.sort((a, b) => lastWrite(a[1]) - lastWrite(b[1]));
    for (const [key, entry] of saved) {
      const cell = this.create(key, entry[0]);
      this.expiries?.start((cell.expiry = new Expiry(cell)), this.ttl, lastWrite(entry));
      this.options.onRestore?.(cell);
    }
  }

  track(): void {
    if (this.changed) return;
    this.changed = [];
    for (const cell of this.cells()) cell.listed = false;
  }

  takeChanges(): [Key, Saved<S> | undefined][] {
    const changed = this.changed!;
    this.changed = [];
    return changed.map((cell) => {
      cell.listed = false;
      const current = this.byKey.get(cell.key);
      return [cell.key, current && save(current)];
    });
  }

  private create(key: Key, state: S): Cell<S> {
    const own = ownKey(key);
    const cell = new Cell(own, state);
    cell.listed = this.changed === undefined;
    this.byKey.set(own, cell);
    return cell;
  }
}

function save<S>({ state, expiry }: Cell<S>): Saved<S> {
  return expiry ? [state, expiry.due] : [state];
}
