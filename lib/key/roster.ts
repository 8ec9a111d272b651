const MIN_TURNOVER = 16;
/** More entries than this outlive the young generation in any Map. */
const MAX_MOVED = 8192;

/**
 * A Map for entries that come and go all the time, such as tuples in flight. Once a Map is old, V8
 * makes each of its later tables old too, and every table that it gives up keeps its entries alive
 * until a full collection. Moving into a new Map after each turnover lets them die young.
 */
export class Roster<K, V> {
  private entries = new Map<K, V>();
  private deleted = 0;

  get size(): number {
    return this.entries.size;
  }

  get(key: K): V | undefined {
    return this.entries.get(key);
  }

  has(key: K): boolean {
    return this.entries.has(key);
  }

  set(key: K, value: V): void {
    this.entries.set(key, value);
  }

  delete(key: K): boolean {
    if (!this.entries.delete(key)) return false;
    const { size } = this.entries;
    if (++this.deleted > size + MIN_TURNOVER && size <= MAX_MOVED) {
      const fresh = new Map<K, V>();
      this.entries.forEach((value, each) => fresh.set(each, value));
      this.entries = fresh;
      this.deleted = 0;
    }
    return true;
  }

  /** Oldest first, as are `values`. Copy them before a change to the roster. */
  [Symbol.iterator](): Iterator<[K, V]> {
    return this.entries.entries();
  }

  values(): Iterable<V> {
    return this.entries.values();
  }

  clear(): void {
    this.entries = new Map();
  }
}
