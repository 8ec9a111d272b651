import { memoryStore } from 'rxstorm/testing';
import { onSimulatedWorkers } from './support/placements.js';
import { lawSuite } from './support/suite.js';
import { crashLaws, deathLaws, lethalLaws, rebalanceLaws } from './support/upheaval.js';

for (const workers of [1, 2, 3]) {
  const placement = onSimulatedWorkers(workers);
  lawSuite(placement, 3 * workers);
  rebalanceLaws(placement, 10);
  crashLaws(placement, 10, (use) => use(memoryStore()));
  lethalLaws(placement, 6);
  deathLaws(placement, 4 * workers);
}
