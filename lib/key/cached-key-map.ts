import { lastHashOf } from './hash.ts';
import { KeyMap } from './key-map.ts';
import type { Key } from './key.ts';

const MAX_BITS = 16;
const HASH_BITS = 30;
/** How many slots a key may be from its own. */
const REACH = 4;
/** Past this length, V8's own hash is the faster. */
const MAX_LENGTH = 40;

/**
 * A KeyMap with a small hash table in front for short strings. A string that was just cut from a
 * line has no hash in V8 yet, and computing one leaves JavaScript, while the router has just made
 * ours. What the table misses is in the Map, so keys that collide, by chance or by design, cost
 * no more than a few probes.
 */
export class CachedKeyMap<V extends { readonly key: Key }> extends KeyMap<V> {
  /** Pairs of a hash and its value. */
  private slots: (number | V)[] = emptySlots(0);
  private bits = 0;

  override get(key: Key): V | undefined {
    if (typeof key !== 'string' || key.length > MAX_LENGTH) return super.get(key);
    const { slots } = this;
    const hash = lastHashOf(key);
    // The high bits, since all of a task's keys may share the low ones.
    const home = (hash >> (HASH_BITS - this.bits)) << 1;
    let slot = home;
    for (; slot < home + 2 * REACH && (slots[slot] as number) >= 0; slot += 2) {
      if (slots[slot] === hash && (slots[slot + 1] as V).key === key) return slots[slot + 1] as V;
    }
    const value = super.get(key);
    if (value !== undefined) {
      if (slot === home + 2 * REACH) slot -= 2;
      slots[slot] = hash;
      slots[slot + 1] = value;
    }
    return value;
  }

  override set(key: Key, value: V): void {
    const { size } = this;
    super.set(key, value);
    if (size === this.size) return this.forget(key);
    if (typeof key !== 'string' || this.bits === MAX_BITS || this.size * 2 <= 1 << this.bits)
      return;
    this.slots = emptySlots(++this.bits);
  }

  override delete(key: Key): void {
    super.delete(key);
    this.forget(key);
  }

  private forget(key: Key): void {
    if (typeof key !== 'string' || key.length > MAX_LENGTH) return;
    const home = (lastHashOf(key) >> (HASH_BITS - this.bits)) << 1;
    this.slots.fill(-1, home, home + 2 * REACH);
  }
}

function emptySlots<V>(bits: number): (number | V)[] {
  return Array.from({ length: 2 * ((1 << bits) + REACH) }, () => -1);
}
