import { memoryStore } from 'rxstorm/testing';
import { onOneThread } from './support/placements.js';
import { lawSuite } from './support/suite.js';
import { crashLaws } from './support/upheaval.js';

lawSuite(onOneThread, 40);
crashLaws(onOneThread, 60, (use) => use(memoryStore()));
