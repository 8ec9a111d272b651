import { KeyMap } from '../key/key-map.ts';
import { journalId, stateRecords } from './records.ts';
import { loadKey, type SavedState } from './snapshot.ts';
import type { StoreRecord } from './store.ts';

/** The journal is folded at this many entries or distinct keys, which bounds the pause that it takes. */
const MAX_ENTRIES = 60;
const MAX_KEYS = 50_000;

/** The latest state of each changed key of one stage. */
interface Latest extends SavedState {
  readonly places: KeyMap<number>;
}

/**
 * Turns changes into records. A record for each key costs some twenty times what a place in a list
 * does, and a busy key changes in every checkpoint. So a checkpoint's changes are written as one
 * journal entry, and only now and then folded into the keys' own records.
 */
export class Journal {
  private readonly latest = new Map<string, Latest>();
  private unwritten: readonly SavedState[] = [];
  private mustFold = false;
  private keys = 0;
  private entries = 0;

  /** Takes the changes of a cut, whether or not that cut can be stored. */
  add(changes: readonly SavedState[]): void {
    for (const change of changes) {
      const { component, slot, taskIndex } = change;
      const id = `${slot}/${taskIndex}/${component}`;
      const latest = this.latest.get(id) ?? {
        component,
        slot,
        taskIndex,
        keys: [],
        states: [],
        places: new KeyMap<number>(),
      };
      this.latest.set(id, latest);
      change.keys.forEach((saved, index) => {
        const key = loadKey(saved);
        let place = latest.places.get(key);
        if (place === undefined) {
          latest.places.set(key, (place = latest.keys.push(saved) - 1));
          this.keys++;
        }
        latest.states[place] = change.states[index];
      });
    }
    // Cuts that could not be stored do not pile up: a fold has all that they held.
    this.mustFold ||= this.unwritten.length > 0;
    this.unwritten = changes;
  }

  /** What the next commit must write for the changes so far. */
  take(): StoreRecord[] {
    const { unwritten, entries } = this;
    this.unwritten = [];
    if (!this.mustFold && entries < MAX_ENTRIES && this.keys < MAX_KEYS) {
      return unwritten.length > 0 ? [[journalId(this.entries++), unwritten]] : [];
    }
    const records = stateRecords([...this.latest.values()]);
    for (let entry = 0; entry < entries; entry++) records.push([journalId(entry), undefined]);
    this.latest.clear();
    this.keys = this.entries = 0;
    this.mustFold = false;
    return records;
  }
}
