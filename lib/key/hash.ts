import { keyId, type Key } from './key.ts';

const SEED = 0x811c9dc5 | 0;
const last = { text: '', hash: /* @__PURE__ */ mix(SEED) };

/**
 * A 30-bit hash of a key's content, the same in every thread, process and browser. Stored state is
 * assigned to tasks by it, so changing it needs a new store format.
 */
export function hashKey(key: Key): number {
  if (typeof key !== 'string') {
    return typeof key === 'number' && (key | 0) === key ? mix(key) : hashKey(keyId(key));
  }
  let hash = SEED;
  // Text that is only partly ASCII comes in so many kinds of V8 string that each property of
  // `key` is looked up the slow way, so the loop reads none.
  for (let i = 0, { length } = key; i < length; i++)
    hash = Math.imul(hash ^ String.prototype.charCodeAt.call(key, i), 0x01000193);
  last.text = key;
  return (last.hash = mix(hash));
}

/** `hashKey` for a string that may have been the last to be hashed, as a tuple's key has. */
export function lastHashOf(text: string): number {
  return text === last.text ? last.hash : hashKey(text);
}

/** Spreads every input bit over the result, so that any modulus of it is even. */
export function mix(bits: number): number {
  bits = Math.imul(bits ^ (bits >>> 16), 0x85ebca6b);
  bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
  return (bits ^ (bits >>> 16)) & 0x3fffffff;
}
