import fc from 'fast-check';
import { expect, it } from 'vitest';
import { Roster } from '../../lib/key/roster.ts';

it('behaves as a Map does, in the same order, through many turnovers', () => {
  const method = fc.oneof(
    { weight: 100, arbitrary: fc.constantFrom('get', 'has', 'set', 'set', 'delete', 'delete') },
    { weight: 1, arbitrary: fc.constant('clear') },
  );
  const steps = fc.array(fc.tuple(method, fc.constantFrom(0, 1, 2, '1', NaN, undefined, {})), {
    minLength: 500,
    maxLength: 600,
  });
  const property = fc.property(steps, (all) => {
    const [roster, model] = [new Roster(), new Map()];
    all.forEach(([name, key], step) => {
      const [ours, theirs] = [roster, model].map((map) => map[name](key, step));
      if (name !== 'set') expect(ours).toBe(theirs);
      expect([...roster]).toEqual([...model]);
    });
    expect([roster.size, ...roster.values()]).toEqual([model.size, ...model.values()]);
  });
  fc.assert(property, { seed: 1, numRuns: 20 });
});
