import { checkOptions, LIMIT, type Rules } from '../errors/check.ts';
import { WORKER_COUNT } from '../graph/config.ts';
import type { Graph } from '../graph/graph.ts';
import { Coordinator } from '../runtime/coordinator.ts';
import { runRules, type Run, type RunOptions } from '../runtime/run.ts';
import type { Platform } from './platform.ts';
import { ThreadCluster, type ClusterOptions } from './thread-cluster.ts';

export type WorkerRunOptions = RunOptions & ClusterOptions;

/** Refuses what is neither an option of every run on workers nor among a platform's `own`. */
export function checkWorkerOptions<Own extends object>(
  name: string,
  options: WorkerRunOptions & Own,
  own: Rules<Own>,
): void {
  const shared: Rules<WorkerRunOptions> = {
    workers: WORKER_COUNT,
    maxRestarts: ['an integer of 0 or more, or Infinity', (n) => n === 0 || LIMIT[1](n)],
    ...runRules(),
  };
  checkOptions<object>(name, options, { ...shared, ...own });
}

export function startOn(platform: Platform, graph: Graph, options: WorkerRunOptions): Run {
  const { workers: _, maxRestarts: __, ...runOptions } = options;
  return new Coordinator(
    graph,
    runOptions,
    (context) => new ThreadCluster(context, platform, options),
  );
}
