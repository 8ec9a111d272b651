import { check, FUNCTION } from '../errors/check.ts';
import type { Run } from '../runtime/run.ts';
import { isTopology, type Topology } from '../topology/topology.ts';
import { messageChannel, type Platform, type Port, type Soon } from './platform.ts';
import { serve } from './serve.ts';
import { checkWorkerOptions, startOn, type WorkerRunOptions } from './start.ts';

export interface WebWorkerOptions extends WorkerRunOptions {
  /** Starts a worker whose script calls `serveTopology`. A bundler must see this `new Worker(…)`. */
  readonly worker: () => Worker;
}

const HELLO = 'rxstorm';

/**
 * Runs a topology on Web Workers, each of which imports it and calls `serveTopology`.
 *
 * @example
 * const worker = () => new Worker(new URL('./worker.ts', import.meta.url), { type: 'module' });
 * const run = runOnWebWorkers(topology, { worker, workers: 4 });
 */
export function runOnWebWorkers(topology: Topology, options: WebWorkerOptions): Run {
  check('runOnWebWorkers', 'the first argument', topology, ['a Topology', isTopology]);
  checkWorkerOptions<Pick<WebWorkerOptions, 'worker'>>('runOnWebWorkers', options, {
    worker: FUNCTION,
  });
  const { worker: create, ...rest } = options;
  check('runOnWebWorkers', 'worker', create, FUNCTION);
  const platform: Platform = {
    channel: messageChannel,
    soon,
    spawn(onDeath) {
      const worker = create();
      check('runOnWebWorkers', "the worker function's result", worker, [
        'a Worker',
        (made) => made instanceof Worker,
      ]);
      const [port, theirs] = messageChannel();
      // The worker speaks first, since a message to one that is still loading can be lost.
      worker.addEventListener('message', ({ data }) => {
        if (data === HELLO) worker.postMessage(HELLO, [theirs as MessagePort]);
      });
      worker.addEventListener('error', (event) => {
        event.preventDefault();
        onDeath(new Error(event.message || 'its script could not be loaded'));
      });
      return { port, terminate: async () => worker.terminate() };
    },
  };
  return startOn(platform, topology.graph(), rest);
}

/** The whole script of a Web Worker: `serveTopology(topology)`. */
export function serveTopology(topology: Topology): void {
  check('serveTopology', 'the argument', topology, ['a Topology', isTopology]);
  const graph = topology.graph();
  addEventListener('message', ({ data, ports }) => {
    if (data === HELLO) serve(graph, ports[0] as Port, soon);
  });
  // As in Node, a rejection that nothing handles ends the worker.
  addEventListener('unhandledrejection', ({ reason }) => reportError(reason));
  postMessage(HELLO);
}

const waiting: (() => void)[] = [];
let bell: Port | undefined;

const soon: Soon = (work) => {
  if (!bell) {
    const [ring, hear] = messageChannel();
    hear.onmessage = () => waiting.splice(0).forEach((each) => each());
    bell = ring;
  }
  if (waiting.push(work) === 1) bell.postMessage(undefined);
};
