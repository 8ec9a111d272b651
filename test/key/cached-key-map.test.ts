import fc from 'fast-check';
import { expect, it } from 'vitest';
import { CachedKeyMap } from '../../lib/key/cached-key-map.ts';
import { hashKey } from '../../lib/key/hash.ts';

/** Short strings that all want the same few slots, as an adversary would pick them. */
const crowded = Array.from({ length: 5000 }, (_, n) => `k${n}`).filter(
  (key) => hashKey(key) >> 22 === 0,
);

it('behaves as a Map does, also when keys collide', () => {
  const key = fc.constantFrom(...crowded, '', 'a', 'long'.repeat(20), 1, '1', undefined);
  const steps = fc.array(fc.tuple(fc.constantFrom('get', 'get', 'set', 'delete'), key, key), {
    minLength: 200,
    maxLength: 400,
  });
  const property = fc.property(steps, (all) => {
    const [cached, model] = [new CachedKeyMap(), new Map()];
    for (const [method, key, routedLast] of all) {
      const value = { key };
      hashKey(routedLast);
      if (method === 'get') expect(cached.get(key)).toBe(model.get(key));
      else for (const map of [cached, model]) map[method](key, value);
    }
    expect(cached.size).toBe(model.size);
  });
  expect(crowded.length).toBeGreaterThan(10);
  fc.assert(property, { seed: 1, numRuns: 50 });
});
