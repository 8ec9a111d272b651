import { workerData } from 'node:worker_threads';
import { loadTopology } from '../loader/index.ts';
import type { Port } from './platform.ts';
import { serve } from './serve.ts';

// The script of every worker thread in Node.

const { module, params, port } = workerData as { module: string; params: unknown; port: Port };
const topology = await loadTopology(module, params);
serve(topology.graph(), port, setImmediate);
