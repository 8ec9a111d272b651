import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { diskStore } from 'rxstorm/checkpoints';
import { onThreads } from '../laws/support/placements.js';
import { lawSuite } from '../laws/support/suite.js';
import { crashLaws, rebalanceLaws } from '../laws/support/upheaval.js';

async function withDiskStore(use) {
  const folder = mkdtempSync(join(tmpdir(), 'rxstorm-laws-'));
  try {
    await use(diskStore(folder));
  } finally {
    rmSync(folder, { recursive: true });
  }
}

for (const workers of [1, 2, 3]) lawSuite(onThreads(workers), 2);
rebalanceLaws(onThreads(2), 5);
crashLaws(onThreads(2), 5, withDiskStore);
