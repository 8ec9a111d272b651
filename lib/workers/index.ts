import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { receiveMessageOnPort, Worker } from 'node:worker_threads';
import { ANYTHING, OBJECT } from '../errors/check.ts';
import { loadTopology } from '../loader/index.ts';
import { Guardian } from '../processes/guardian.ts';
import type { Run } from '../runtime/run.ts';
import { messageChannel, type Platform } from './platform.ts';
import { checkWorkerOptions, startOn, type WorkerRunOptions } from './start.ts';

export { runOnWebWorkers, serveTopology, type WebWorkerOptions } from './browser.ts';

interface ThreadOptions {
  /** What the module's default export is called with, if it is a function. It is cloned. */
  readonly params?: unknown;
  /** Each worker's `process.argv` from its third item on. Default: the caller's. */
  readonly argv?: readonly string[];
  /** Node's limits for each thread, such as `maxOldGenerationSizeMb`. */
  readonly resourceLimits?: {
    readonly [
      Limit in
        | 'maxOldGenerationSizeMb'
        | 'maxYoungGenerationSizeMb'
        | 'codeRangeSizeMb'
        | 'stackSizeMb'
    ]?: number;
  };
}

export type WorkerOptions = WorkerRunOptions & ThreadOptions;

/**
 * Runs a topology on worker threads. `module` is the path or URL of a module whose default export is
 * the topology, or a function of `params` that builds it. The caller and each worker import it.
 *
 * @example
 * const run = await runOnWorkers(new URL('./topology.ts', import.meta.url), { workers: 4 });
 */
export async function runOnWorkers(
  module: string | URL,
  options: WorkerOptions = {},
): Promise<Run> {
  checkWorkerOptions<ThreadOptions>('runOnWorkers', options, {
    params: ANYTHING,
    argv: ['a list of strings', Array.isArray],
    resourceLimits: OBJECT,
  });
  const { params, argv = process.argv.slice(2), resourceLimits = {}, ...rest } = options;
  const topology = await loadTopology(module, params);
  const root = dirname(createRequire(import.meta.url).resolve('rxstorm/package.json'));
  const platform: Platform = {
    channel: messageChannel,
    soon: setImmediate,
    spawn(onDeath) {
      const [port, theirs] = messageChannel();
      const guardian = new Guardian();
      const workerData = { module: String(module), params, port: theirs, guardian: guardian.port };
      const worker = new Worker(join(root, 'dist/lib/workers/thread.js'), {
        workerData,
        transferList: [theirs as never, guardian.port],
        argv: [...argv],
        resourceLimits,
      });
      const die = (cause: unknown): void => {
        // Its last messages say which tuple it was trying, and may come behind the news of its end.
        for (let last; port.onmessage && (last = receiveMessageOnPort(port as never));)
          port.onmessage({ data: last.message as never });
        onDeath(cause);
      };
      worker
        .on('error', die)
        .on('exit', () => guardian.reap())
        .on('exit', (code) => die(new Error(`it exited with code ${code}`)));
      return { port, terminate: () => worker.terminate() };
    },
  };
  return startOn(platform, topology.graph(), rest);
}
