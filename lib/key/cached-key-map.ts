import { lastHashOf } from './hash.ts';
import { KeyMap } from './key-map.ts';
import type { Key } from './key.ts';

const MAX_BITS = 16;
const HASH_BITS = 30;
/** A slot is a hash, its key and its value, so that memory can fetch the last two side by side. */
const WIDTH = 3;
/** How far a key may be from its own slot. */
const REACH = 4 * WIDTH;
/** Past this length, V8's own hash is the faster. */
const MAX_LENGTH = 40;

/**
 * A KeyMap with a small hash table in front for short strings. A string that was just cut from a
 * line has no hash in V8 yet, and computing one leaves JavaScript, while the router has just made
 * ours. What the table misses is in the Map, so keys that collide, by chance or by design, cost
 * no more than a few probes.
 */
export class CachedKeyMap<V extends { readonly key: Key }> extends KeyMap<V> {
  private slots: (Key | V)[] = emptySlots(0);
  private bits = 0;

  override get(key: Key): V | undefined {
    if (typeof key !== 'string' || key.length > MAX_LENGTH) return super.get(key);
    const { slots } = this;
    const hash = lastHashOf(key);
    const home = this.homeOf(hash);
    let slot = home;
    for (; slot < home + REACH && (slots[slot] as number) >= 0; slot += WIDTH) {
      if (slots[slot] === hash && slots[slot + 1] === key) return slots[slot + 2] as V;
    }
    return this.load(key, hash, Math.min(slot, home + REACH - WIDTH));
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

  /** By the high bits, since all of a task's keys may share the low ones. */
  private homeOf(hash: number): number {
    return (hash >> (HASH_BITS - this.bits)) * WIDTH;
  }

  private load(key: string, hash: number, slot: number): V | undefined {
    const { slots } = this;
    const value = super.get(key);
    if (value === undefined) return undefined;
    slots[slot] = hash;
    slots[slot + 1] = value.key;
    return (slots[slot + 2] = value);
  }

  private forget(key: Key): void {
    if (typeof key !== 'string' || key.length > MAX_LENGTH) return;
    const home = this.homeOf(lastHashOf(key));
    this.slots.fill(-1, home, home + REACH);
  }
}

function emptySlots<V>(bits: number): (Key | V)[] {
  return Array<Key | V>((WIDTH << bits) + REACH).fill(-1);
}
