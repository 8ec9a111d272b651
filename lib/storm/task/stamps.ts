import type { Origin } from './identity.ts';

/** The event times that a task saw in the trees of an origin, as if all in the tree `seq`. */
export interface Note {
  readonly sender: string;
  readonly origin: string;
  seq: number;
  readonly stamps: Map<string, number>;
}

/**
 * Takes trees' stamps back to their roots, as Storm's acks cannot. A bolt posts them before it
 * acks, so they are there when the sender hears of the ack.
 */
export interface Mail {
  post(notes: readonly Note[]): Promise<unknown>;
  /** Removes and gives all that has been posted for a task. */
  collect(sender: string): Promise<Note[]>;
}

export function applyNotes(notes: readonly Note[], origins: Iterable<Origin>): void {
  for (const { name, roots } of origins) {
    const own = notes.filter(({ origin }) => origin === name);
    if (own.length === 0) continue;
    const trees = new Map([...roots].map(([tree, { seq }]) => [seq, tree]));
    for (const { seq, stamps } of own) {
      stamps.forEach((time, clock) => trees.get(seq)?.stamp(clock, time));
    }
  }
}
