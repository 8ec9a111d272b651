import { inPipe } from './support/placements.js';
import { lawSuite } from './support/suite.js';

lawSuite(inPipe, 25);
