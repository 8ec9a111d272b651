import { messageOf } from '../errors/show.ts';
import { StormError } from '../errors/storm-error.ts';
import { downstreamOf, type Graph } from '../graph/graph.ts';
import type { Executor, Plan } from '../graph/plan.ts';
import { isHot } from '../runtime/live-input.ts';
import { CALLER } from '../runtime/network.ts';
import type { TaskReport } from '../runtime/running-task.ts';
import type { Placement } from '../runtime/worker.ts';

// What may be placed on workers, moved between them, or started again. All of it is pure.

export function placementOf({ workers, caller = [] }: Plan): Placement {
  const placement = [CALLER];
  [caller, ...workers.map(({ executors }) => executors)].forEach((executors, peer) => {
    for (const taskId of executors.flatMap(({ tasks }) => tasks)) placement[taskId] = peer;
  });
  return placement;
}

export function checkPlaceable({ components }: Graph): void {
  for (const component of components) {
    if (component.kind !== 'spout' || !isHot(component.source)) continue;
    const message =
      "its source is a Subject, and a worker's copy of the module would have one of its own that nothing feeds. Use topology.input(), and give the Subject to the run.";
    throw new StormError('SHARED_SOURCE', message, { component: component.id });
  }
}

/** `wanted`, except that the spout tasks among `rooted` stay where `now` has them. */
export function pinned(wanted: Plan, now: Placement, rooted: readonly number[]): Plan {
  const workers = wanted.workers.map(() => ({ executors: [] as Executor[] }));
  wanted.workers.forEach(({ executors }, index) => {
    for (const { component, tasks } of executors) {
      const homeOf = (taskId: number): number =>
        rooted.includes(taskId) ? now[taskId]! - 1 : index;
      for (const home of new Set(tasks.map(homeOf))) {
        if (!workers[home]) {
          const message = `it has a task on worker ${home + 1} whose source cannot go on elsewhere, as an array or a connector can. Keep at least ${home + 1} workers.`;
          throw new StormError('CANNOT_REBALANCE', message, { component });
        }
        workers[home].executors.push({
          component,
          tasks: tasks.filter((taskId) => homeOf(taskId) === home),
        });
      }
    }
  });
  return { ...wanted, workers };
}

export function checkMovable(moving: readonly TaskReport[]): void {
  for (const { component, keepsakes } of moving) {
    const opaque = keepsakes.find((kept) => kept.opaque);
    if (!opaque) continue;
    const message = `what ${opaque.name} holds cannot move to another worker. Keep that state in stateful(), or choose numbers that leave its tasks in place.`;
    throw new StormError('CANNOT_REBALANCE', message, { component });
  }
}

/** The components that the outputs of these tasks reach. */
export function fedBy(graph: Graph, tasks: readonly TaskReport[]): string[] {
  const feeding = tasks.map(({ component }) => component);
  return downstreamOf(graph, feeding).map(({ id }) => id);
}

/** Why a run without checkpoints cannot go on after a worker with the tasks `lost` has died, if it cannot. */
export function whyFatal(
  graph: Graph,
  lost: readonly TaskReport[],
  all: readonly TaskReport[],
): string | undefined {
  const keeper = lost.find(({ keepsakes }) => keepsakes.length > 0);
  if (keeper) return `It held state of "${keeper.component}" that nothing can restore.`;
  const spout = lost.find(({ reopens }) => !reopens);
  if (spout)
    return `It held the place of "${spout.component}" in its source, which nothing can restore.`;
  const fed = fedBy(graph, lost);
  const counter = all.find(
    ({ component, keepsakes }) => keepsakes.length > 0 && fed.includes(component),
  );
  return (
    counter &&
    `Running its trees again could count them twice in the state of "${counter.component}".`
  );
}

export function deathError(
  graph: Graph,
  peer: number,
  cause: unknown,
  consequence = '',
): StormError {
  const message = `worker ${peer} died: ${messageOf(cause).replace(/\.?$/, '.')} ${consequence}`;
  return new StormError('WORKER_DIED', message.trim(), { component: graph.name, cause });
}
