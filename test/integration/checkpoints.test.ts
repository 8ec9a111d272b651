import { it } from 'vitest';
import { expectExactAfterKills } from '../checkpoints/counting.ts';

it.each([0, 1, 2])('word count on %i workers is exact after 12 kills', async (workers) => {
  await expectExactAfterKills(workers, 12, workers);
});
