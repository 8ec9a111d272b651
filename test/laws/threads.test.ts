import { onThreads } from './support/placements.js';
import { lawSuite } from './support/suite.js';

// A thread takes far longer to start than a scenario to run, so the many cases are simulated. The
// other worker counts, rebalancing and the disk store are in test/integration/laws.test.ts.
lawSuite(onThreads(2), 1);
