import { expect, it } from 'vitest';
import { fromPortable, toPortable } from '../../lib/runtime/portable.ts';

it('walks a value whose parts are shared only once', () => {
  let shared = [Buffer.from('leaf')];
  for (let depth = 0; depth < 100; depth++) shared = [shared, shared];
  let copy = fromPortable(structuredClone(toPortable(shared)));
  for (let depth = 0; depth < 100; depth++) copy = copy[depth % 2];
  expect(copy).toEqual([Buffer.from('leaf')]);
});

it('refuses a value that is too deep', () => {
  let deep = [];
  for (let depth = 0; depth < 100_000; depth++) deep = [deep];
  expect(() => toPortable(deep)).toThrow('over 500 levels deep');
});
