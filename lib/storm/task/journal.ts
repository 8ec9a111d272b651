import { decodeValue, encodeValue } from '../../checkpoints/codec.ts';
import { keyId, type Key } from '../../key/key.ts';
import type { RunningTask } from '../../runtime/running-task.ts';
import { restoreState, takeCut, takeEverything } from '../../runtime/saving.ts';
import { loadKey, type SavedKey, type SavedState } from '../../runtime/snapshot.ts';
import type { Store, StoreRecord } from '../../runtime/store.ts';
import type { Worker } from '../../runtime/worker.ts';
import { openRecords } from './shape.ts';

/** Keys to a record, which keeps one far below Redis's limit. */
const PAGE = 10_000;
/** What a record counts for, besides its keys, in deciding when to rewrite them all. */
const PAGE_WEIGHT = 100;
const SLACK = 200_000;

/** Its columns are encoded apart, since flat ones are much quicker to write. */
interface Page extends Omit<SavedState, 'keys' | 'states'> {
  readonly keys: Uint8Array;
  readonly states: Uint8Array;
}

/**
 * A bolt task's records in its store. Keyed state is a log of pages, each with the keys that one
 * commit changed, since a record per key would cost more than the bolt itself. Once the log is
 * several times the state, the state takes its place.
 */
export class Journal {
  private readonly store: Store;
  private readonly worker: Worker;
  private readonly task: RunningTask;
  private readonly changes = new Map<string, unknown>();
  private records = new Map<string, unknown>();
  private firstPage = 0;
  private nextPage = 0;
  private weight = 0;

  constructor(store: Store, worker: Worker, task: RunningTask) {
    this.store = store;
    this.worker = worker;
    this.task = task;
  }

  /** Gives the task its keyed state. The other records are then there to `take`. */
  async restore(): Promise<void> {
    this.records = await openRecords(this.store, this.task);
    const pages = this.take('page') as [number, Page][];
    pages.sort(([a], [b]) => a - b);
    this.firstPage = pages[0]?.[0] ?? 0;
    this.nextPage = this.firstPage + pages.length;
    const slots = new Map<
      number,
      { page: SavedState; latest: Map<unknown, [SavedKey, unknown]> }
    >();
    for (const [, stored] of pages) {
      const [keys, states] = [stored.keys, stored.states].map((bytes) =>
        decodeValue(Buffer.from(bytes)),
      );
      const page = { ...stored, keys, states } as SavedState;
      const slot = slots.get(page.slot) ?? { page, latest: new Map() };
      slots.set(page.slot, slot);
      this.weight += page.keys.length + PAGE_WEIGHT;
      page.keys.forEach((key, at) => {
        const id = idOf(loadKey(key));
        if (page.states[at] === undefined) slot.latest.delete(id);
        else slot.latest.set(id, [key, page.states[at]]);
      });
    }
    const state = [...slots.values()].map(({ page, latest }) => ({
      ...page,
      keys: [...latest.values()].map(([key]) => key),
      states: [...latest.values()].map(([, saved]) => saved),
    }));
    restoreState(this.worker, { state, positions: [], tuples: [] });
  }

  /** The stored records of one kind, by the keys that `put` was given. */
  take(kind: string): [key: unknown, value: unknown][] {
    const own = [...this.records].filter(([id]) => id.startsWith(`${kind} `));
    for (const [id] of own) this.records.delete(id);
    return own.map(([id, value]) => [JSON.parse(id.slice(kind.length)), value]);
  }

  /** Adds a record to the next commit, which reads `value` only then. `undefined` deletes. */
  put(kind: string, key: number | string, value: unknown): void {
    this.changes.set(`${kind} ${JSON.stringify(key)}`, value);
  }

  /** Whether each tuple that the task took in is wholly applied, so that its state can be stored. */
  get atRest(): boolean {
    const { host } = this.task;
    return (
      this.worker.flow.jobs === 0 &&
      host.holders!.every((holder) => holder.unfinished()?.length === 0)
    );
  }

  /** Writes all that has changed, or nothing. Returns no promise if nothing has. Call it at rest. */
  commit(): Promise<void> | undefined {
    let { state } = takeCut(this.worker);
    const size = this.task.host.keepsakes.reduce((sum, { memory }) => sum + (memory?.size ?? 0), 0);
    if (state.length > 0 && this.weight > 3 * size + SLACK) {
      ({ state } = takeEverything([this.task]));
      while (this.firstPage < this.nextPage) this.put('page', this.firstPage++, undefined);
      this.weight = 0;
    }
    for (const { keys, states, ...place } of state) {
      for (let at = 0; at < keys.length; at += PAGE) {
        const page: Page = {
          ...place,
          keys: encodeValue(keys.slice(at, at + PAGE)),
          states: encodeValue(states.slice(at, at + PAGE)),
        };
        this.put('page', this.nextPage++, page);
        this.weight += Math.min(PAGE, keys.length - at) + PAGE_WEIGHT;
      }
    }
    if (this.changes.size === 0) return undefined;
    const changes: StoreRecord[] = [...this.changes];
    this.changes.clear();
    return this.store.commit(changes);
  }
}

function idOf(key: Key): unknown {
  return typeof key === 'symbol' ? key : keyId(key);
}
