import { keyId, type Key } from './key.ts';

/**
 * A 30-bit hash of a key's content, the same in every thread, process and browser. Stored state is
 * assigned to tasks by it, so changing it needs a new store format.
 */
export function hashKey(key: Key): number {
  if (typeof key === 'string') {
    last.text = key;
    return (last.hash = hashText(key));
  }
  if (typeof key === 'number' && (key | 0) === key) return mix(key);
  return hashText(keyId(key));
}

/** `hashKey` for a string that may have been the last to be hashed, as a tuple's key has. */
export function lastHashOf(text: string): number {
  return text === last.text ? last.hash : hashText(text);
}

const last = { text: '', hash: /* @__PURE__ */ hashText('') };

function hashText(text: string): number {
  let hash = 0x811c9dc5 | 0;
  for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 0x01000193);
  return mix(hash);
}

/** Spreads every input bit over the result, so that any modulus of it is even. */
export function mix(bits: number): number {
  bits = Math.imul(bits ^ (bits >>> 16), 0x85ebca6b);
  bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
  return (bits ^ (bits >>> 16)) & 0x3fffffff;
}
