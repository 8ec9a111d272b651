import { expect, it } from 'vitest';
import { expectExactAfterKills } from '../checkpoints/counting.ts';

it.each([0, 1, 2])('word count on %i workers is exact after 12 kills', async (workers) => {
  const { repeated, killed } = await expectExactAfterKills(workers, 12, workers);
  // A run that started over each time would repeat all that the killed ones had printed.
  expect(repeated).toBeLessThan(killed);
});
