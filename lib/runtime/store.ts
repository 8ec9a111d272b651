/** A record's id and its value. In a commit, `undefined` deletes it. */
export type StoreRecord = readonly [id: string, value: unknown];

/**
 * Where checkpoints are kept: records by id. Values are what `structuredClone` keeps intact, and
 * must come back as they went in.
 */
export interface Store {
  /** Takes the store for this run alone. */
  open(): Promise<void>;
  /** All that has been committed. */
  load(): Promise<Iterable<StoreRecord>>;
  /** Applies all the changes durably, or none. */
  commit(changes: readonly StoreRecord[]): Promise<void>;
  close(): Promise<void>;
}
