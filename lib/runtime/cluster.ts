import { defer, forkJoin, isObservable, map, of, type Observable } from 'rxjs';
import type { Description } from '../graph/description.ts';
import { plan, type Parallelism, type Plan } from '../graph/plan.ts';
import type { Supervision } from './checkpointer.ts';
import type { WorkerSample } from './metrics.ts';
import { CALLER } from './network.ts';
import { traitsOf, type TaskReport } from './running-task.ts';
import type { SavedState, Snapshot } from './snapshot.ts';
import type { Interest } from './taps.ts';
import { WorkerApi, type Controls } from './worker-api.ts';
import { Worker, type Placement, type WorkerSetup } from './worker.ts';

type Method<Api> = {
  [M in keyof Api]: Api[M] extends (...args: never[]) => unknown ? M : never;
}[keyof Api];
export type Args<Api, M extends keyof Api> = Api[M] extends (...args: infer A) => unknown
  ? A
  : never;
export type Result<Api, M extends keyof Api> = Api[M] extends (...args: never[]) => infer R
  ? R extends Observable<infer V>
    ? V
    : R
  : never;

/** Calls a worker's method, wherever the worker is. The answer is synchronous where it can be. */
export type Caller<Api = WorkerApi> = <M extends Method<Api>>(
  method: M,
  ...args: Args<Api, M>
) => Observable<Result<Api, M>>;

export function directCaller<Api extends object>(api: Api): Caller<Api> {
  return (method, ...args) =>
    defer(() => {
      const result = (api[method] as (...given: unknown[]) => unknown)(...args);
      return (isObservable(result) ? result : of(result)) as Observable<never>;
    });
}

/** What the coordinator gives its cluster. */
export interface ClusterContext extends Omit<WorkerSetup, 'peer' | 'listener'> {
  readonly description: Description;
  listener(worker: Worker): WorkerSetup['listener'];
  interest(): Interest;
  controls(): Controls;
  /** Whether the tasks have been started. */
  running(): boolean;
  sampled(sample: WorkerSample): void;
  /** Takes changes to state that no worker's next cut will have. */
  changed(state: readonly SavedState[]): void;
  /** Starts again from the last checkpoint, after a worker's death. */
  recover(): void;
  /** Brackets the replacement of a worker. */
  replacing(active: boolean): void;
}

/** The threads that a run has: the calling one alone, or workers too. */
export interface Cluster {
  readonly plan: Plan;
  readonly placement: Placement;
  readonly restarts: number;
  readonly supervision?: Supervision;
  /** The workers that can be called now, by peer. */
  callers(): ReadonlyMap<number, Caller>;
  /** Starts the workers and builds their tasks. */
  launch(): Observable<TaskReport[]>;
  /** The caller listens to other streams now. */
  listen(): void;
  /** `rest` holds the spouts, and waits until no tuple is left anywhere. */
  rebalance(parallelism: Parallelism, rest: () => Promise<void>): Promise<void>;
  /** Resolves once no ack is on its way between workers. False if the end was overtaken. */
  settle?(): Promise<boolean>;
  /** Ends all tasks and threads. It never errors. `launch` may follow. */
  shutdown(): Observable<unknown>;
}

/** The part of `snapshot` that belongs to the tasks on `peer`. What belongs to none goes to the caller. */
function shareOf(
  snapshot: Snapshot,
  { components }: Description,
  placement: Placement,
  peer: number,
): Snapshot {
  const first = new Map(components.map(({ id, firstTask }) => [id, firstTask]));
  const here = (component: string, taskIndex: number | undefined): boolean =>
    (taskIndex === undefined ? CALLER : placement[first.get(component)! + taskIndex]) === peer;
  return {
    state: snapshot.state.filter(({ component, taskIndex }) => here(component, taskIndex)),
    positions: snapshot.positions.filter(({ component, taskIndex }) => here(component, taskIndex)),
    tuples: snapshot.tuples.filter(({ component, at }) => here(component, at.taskIndex)),
  };
}

/** Gives each worker its share of `snapshot`. */
export function restoreAll(
  cluster: Pick<Cluster, 'callers' | 'placement'>,
  description: Description,
  reports: readonly TaskReport[],
  snapshot: Snapshot,
): Observable<unknown> {
  const traits = traitsOf(reports);
  const shares = Array.from(cluster.callers(), ([peer, call]) => ({
    call,
    share: shareOf(snapshot, description, cluster.placement, peer),
  }));
  const withTuples = shares.filter(({ share }) => share.tuples.length > 0).length;
  return forkJoin(shares.map(({ call, share }) => call('restore', share, traits, withTuples)));
}

/** The worker on the calling thread. */
export function callerWorker(context: ClusterContext, finished: () => void): Worker {
  const worker: Worker = new Worker({
    ...context,
    peer: CALLER,
    finished,
    listener: (...args) => context.listener(worker)(...args),
  });
  return worker;
}

/** Storm's LocalCluster: the whole plan on the calling thread. */
export class LocalCluster implements Cluster {
  plan: Plan;
  readonly placement: Placement;
  readonly restarts = 0;
  private readonly context: ClusterContext;
  private readonly worker: Worker;
  private readonly call: Caller;

  constructor(context: ClusterContext) {
    const last = context.description.components.at(-1)!;
    const worker = callerWorker(context, () => context.finished());
    this.context = context;
    this.plan = plan(context.description);
    this.placement = Array.from({ length: last.firstTask + last.tasks }, () => CALLER);
    this.worker = worker;
    this.call = directCaller(new WorkerApi(worker));
  }

  callers(): ReadonlyMap<number, Caller> {
    return new Map([[CALLER, this.call]]);
  }

  launch(): Observable<TaskReport[]> {
    return this.call('place', this.placement);
  }

  listen(): void {
    this.worker.refreshOutputs();
  }

  /** Every task stays on this thread, so only the plan changes. */
  async rebalance(parallelism: Parallelism): Promise<void> {
    this.plan = plan(this.context.description, parallelism);
  }

  shutdown(): Observable<unknown> {
    return this.call('dispose').pipe(map((sample) => this.context.sampled(sample)));
  }
}
