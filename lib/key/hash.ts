import { keyId, type Key } from './key.ts';

/**
 * A 30-bit hash of a key's content, the same in every thread, process and browser. Stored state is
 * assigned to tasks by it, so changing it needs a new store format.
 */
export function hashKey(key: Key): number {
  if (typeof key === 'string') return hashText(key);
  if (typeof key === 'number' && (key | 0) === key) return mix(key);
  return hashText(keyId(key));
}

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
