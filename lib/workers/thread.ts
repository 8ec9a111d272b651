import { workerData, type MessagePort } from 'node:worker_threads';
import { loadTopology } from '../loader/index.ts';
import { setGuardian } from '../processes/guardian.ts';
import type { Port } from './platform.ts';
import { serve } from './serve.ts';

// The script of every worker thread in Node.

const { module, params, port, guardian } = workerData as {
  module: string;
  params: unknown;
  port: Port;
  guardian: MessagePort;
};
setGuardian(guardian);
const topology = await loadTopology(module, params);
serve(topology.graph(), port, setImmediate);
