import fc from 'fast-check';
import { expect, it } from 'vitest';
import {
  allOf,
  dropFirst,
  indexAfter,
  insertAt,
  removeAt,
  type Timeline,
} from '../../lib/time/timeline.ts';

it('holds what a sorted array would', () => {
  const step = fc.tuple(fc.constantFrom('add', 'add', 'add', 'add', 'drop', 'remove'), fc.nat(500));
  fc.assert(
    fc.property(fc.array(step, { minLength: 300, maxLength: 400 }), (steps) => {
      const line: Timeline<{ at: number }> = { items: [], head: 0 };
      const sorted: number[] = [];
      for (const [action, at] of steps) {
        if (action === 'add') {
          const item = { at };
          const index = insertAt(line, indexAfter(line, at), item);
          expect(line.items[index]).toBe(item);
          sorted.push(at);
          sorted.sort((a, b) => a - b);
        } else if (sorted.length > 0) {
          const index = action === 'drop' ? 0 : at % sorted.length;
          if (action === 'drop') dropFirst(line);
          else removeAt(line, line.head + index);
          sorted.splice(index, 1);
        }
      }
      expect(allOf(line).map(({ at }) => at)).toEqual(sorted);
    }),
    { seed: 7, numRuns: 20 },
  );
});
