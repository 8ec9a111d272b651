import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { diskStore } from 'rxstorm/checkpoints';
import { onThreads } from './support/placements.js';
import { lawSuite } from './support/suite.js';
import { crashLaws, rebalanceLaws } from './support/upheaval.js';

async function withDiskStore(use) {
  const folder = mkdtempSync(join(tmpdir(), 'rxstorm-laws-'));
  try {
    await use(diskStore(folder));
  } finally {
    rmSync(folder, { recursive: true });
  }
}

// A thread takes far longer to start than a scenario to run, so the many cases are simulated.
for (const workers of [1, 2, 3]) lawSuite(onThreads(workers), 1);
rebalanceLaws(onThreads(2), 2);
crashLaws(onThreads(2), 2, withDiskStore);
