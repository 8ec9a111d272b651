import { memoryStore } from 'rxstorm/testing';
import { onOneThread } from './support/placements.js';
import { lawSuite } from './support/suite.js';
import { crashLaws } from './support/upheaval.js';

lawSuite(onOneThread, 25);
crashLaws(onOneThread, 40, (use) => use(memoryStore()));
