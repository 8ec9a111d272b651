import { fromPortable, toPortable } from '../../runtime/portable.ts';
import type { SpoutTask } from '../../runtime/spout-task.ts';
import type { Store } from '../../runtime/store.ts';
import type { Origin } from './identity.ts';
import { openRecords } from './shape.ts';

const POSITION = 'position';

/** A reader's position, with the number that the next value of each origin has there. */
interface Place {
  readonly position: unknown;
  readonly numbers: ReadonlyMap<string, number>;
}

/**
 * Keeps in the store the latest place in a source before which every tree is done. A restarted
 * spout reads on from there, and numbers its values as it did before.
 */
export class Bookmark {
  /** Settles when no write is under way. */
  saved: Promise<void> = Promise.resolve();
  private readonly store: Store;
  private readonly task: SpoutTask;
  private readonly fail: (error: unknown) => void;
  private readonly numbers: Map<string, number>;
  private readonly ahead: { readonly place: Place; readonly origins: readonly Origin[] }[] = [];
  private unsaved: Place | undefined;

  private constructor(store: Store, task: SpoutTask, fail: Bookmark['fail'], place?: Place) {
    this.store = store;
    this.task = task;
    this.fail = fail;
    this.numbers = new Map(place?.numbers);
    task.position = fromPortable(place?.position);
  }

  /** Sets the task's position to the stored one. */
  static async load(store: Store, task: SpoutTask, fail: Bookmark['fail']): Promise<Bookmark> {
    const records = await openRecords(store, task);
    return new Bookmark(store, task, fail, records.get(POSITION) as Place | undefined);
  }

  numberOf(origin: string): number | undefined {
    return this.numbers.get(origin);
  }

  /** Notes where the reader is. Call it between turns. */
  mark(all: Iterable<Origin>): void {
    const { numbers } = this;
    const origins = [...all];
    if (origins.every(({ name, next }) => numbers.get(name) === next)) return;
    for (const { name, next } of origins) numbers.set(name, next);
    const position = toPortable(this.task.currentPosition());
    this.ahead.push({ place: { position, numbers: new Map(numbers) }, origins });
    this.advance();
  }

  /** Stores the latest noted place that the floors have reached. */
  advance(): void {
    const { ahead } = this;
    while (
      ahead[0]?.origins.every(({ name, floor }) => floor >= ahead[0]!.place.numbers.get(name)!)
    ) {
      if (!this.unsaved) this.saved = this.saved.then(() => this.write()).catch(this.fail);
      this.unsaved = ahead.shift()!.place;
    }
  }

  private write(): Promise<void> {
    const place = this.unsaved;
    this.unsaved = undefined;
    return this.store.commit([[POSITION, place]]);
  }
}
