import { defer, forkJoin, map, Observable, of, type Subscription } from 'rxjs';
import {
  taskIds,
  type Component,
  type Edge,
  type Graph,
  type SpoutComponent,
} from '../graph/graph.ts';
import { findComponent } from '../graph/plan.ts';
import { progressOf } from '../time/progress.ts';
import { Flow } from '../tuple/flow.ts';
import { toPolicy, type DeadLetter, type Policy } from '../tuple/policy.ts';
import { within, type Scope } from '../tuple/scope.ts';
import type { Sink } from '../tuple/sink.ts';
import { Host, Task, type Logger } from '../tuple/task.ts';
import { BoltTask } from './bolt-task.ts';
import { Ending } from './ending.ts';
import { Meter } from './meter.ts';
import type { WorkerSample } from './metrics.ts';
import type { Network } from './network.ts';
import type { RunningTask, Site, TaskReport } from './running-task.ts';
import { sharedSourceError, SpoutTask } from './spout-task.ts';
import { Outputs, Route } from './wiring.ts';

/** The peer of each task, by task id. */
export type Placement = readonly number[];

export interface WorkerSetup {
  readonly graph: Graph;
  readonly peer: number;
  readonly logger: Logger;
  readonly debug: boolean;
  readonly checkpointed: boolean;
  /** Sources that the caller has opened, by component. */
  readonly sources: ReadonlyMap<string, SpoutComponent['source']>;
  /** The function that takes a component's dead letters, if it has one. */
  deadLetter(component: Component): ((letter: DeadLetter) => unknown) | undefined;
  /** The sink of a stream that the caller listens to. */
  listener(component: Component, stream: string, consumed: boolean): Sink<unknown> | undefined;
  finished(): void;
  failed(error: unknown): void;
}

/** The tasks of a run that are placed on one thread, wired to each other and to the rest. */
export class Worker implements Site {
  readonly graph: Graph;
  readonly flow: Flow;
  readonly logger: Logger;
  readonly debug: boolean;
  readonly checkpointed: boolean;
  readonly taskIds: Site['taskIds'];
  readonly upstream: Host['upstream'];
  readonly tasks = new Map<number, RunningTask>();
  readonly outputs = new Map<string, Outputs>();
  readonly ending: Ending;
  /** By edge index. */
  readonly routes: Route[] = [];
  network: Network | undefined;
  private readonly setup: WorkerSetup;
  /** Takes the failures that belong to no task: those of routing and sending. */
  private readonly strays = new Meter();
  private inHook = false;
  private wiring: Subscription | undefined;

  constructor(setup: WorkerSetup) {
    const { graph } = setup;
    this.setup = setup;
    this.graph = graph;
    this.logger = setup.logger;
    this.debug = setup.debug;
    this.checkpointed = setup.checkpointed;
    this.taskIds = Object.fromEntries(graph.components.map((each) => [each.id, taskIds(each)]));
    this.upstream = new Map(
      graph.components.map((each) => [
        each.id,
        {
          tasks: each.tasks,
          inputs: each.kind === 'bolt' ? each.inputs.map(({ from }) => from) : [],
        },
      ]),
    );
    this.flow = new Flow((error) => setup.failed(error));
    this.ending = new Ending(this, setup.peer, () => setup.finished());
    for (const component of graph.components) {
      const listener = (stream: string, consumed: boolean): Sink<unknown> | undefined =>
        setup.listener(component, stream, consumed);
      const taskEnded = (): void => this.ending.taskEnded(component);
      this.outputs.set(component.id, new Outputs(component, listener, taskEnded, this.flow.fail));
    }
  }

  get spouts(): SpoutTask[] {
    return [...this.tasks.values()].filter((task) => task instanceof SpoutTask);
  }

  get bolts(): BoltTask[] {
    return [...this.tasks.values()].filter((task) => task instanceof BoltTask);
  }

  /** The tasks of `component` that are here. */
  tasksOf(component: Component): RunningTask[] {
    return this.taskIds[component.id]!.flatMap((taskId) => this.tasks.get(taskId) ?? []);
  }

  policyOf(component: Component): Policy {
    return toPolicy({ ...component.config, deadLetter: this.setup.deadLetter(component) });
  }

  mayTick(): boolean {
    return !this.network?.onTrial?.();
  }

  pulse(now: number): void {
    this.network?.pulse(now);
  }

  /**
   * Prepares and builds the tasks that `placement` adds here, and routes every edge by it. While
   * `flowing`, routers may hold tuples, so only the edges into the added tasks are routed again.
   */
  place(placement: Placement, flowing = false): Observable<TaskReport[]> {
    return defer(() => {
      const added = this.graph.components.flatMap((component) =>
        taskIds(component)
          .filter((taskId) => placement[taskId] === this.setup.peer && !this.tasks.has(taskId))
          .map((taskId) => this.createTask(component, taskId)),
      );
      let preparing: Promise<void>[];
      this.inHook = true;
      try {
        preparing = added.flatMap((task) => task.prepare() ?? []);
      } finally {
        this.inHook = false;
      }
      return (preparing.length > 0 ? forkJoin(preparing) : of([])).pipe(
        map(() => {
          if (!flowing) {
            this.wiring?.unsubscribe();
            this.wiring = within(this.flow.lifetime);
          }
          const fresh = new Set(added);
          const renewed = new Set(added.map(({ component }) => component.id));
          const stale = ({ to }: Edge): boolean => !flowing || renewed.has(to);
          // A bolt may emit as it is subscribed, so those that it feeds are built and wired first.
          for (const component of this.graph.components.toReversed()) {
            this.wire(component, placement, stale);
            for (const task of this.tasksOf(component)) if (fresh.has(task)) task.build();
          }
          this.checkSourcesDiffer();
          return [...this.tasks.values()].map((task) => task.report());
        }),
      );
    });
  }

  /** Keeps back all that the tasks emit, and the end of input, until `thaw`. */
  freeze(): void {
    this.ending.reset();
    progressOf(this.flow).freeze();
    for (const outputs of this.outputs.values()) outputs.freeze();
  }

  thaw(): void {
    for (const outputs of [...this.outputs.values()].reverse()) outputs.thaw();
    progressOf(this.flow).thaw();
  }

  refreshOutputs(): void {
    for (const outputs of this.outputs.values()) outputs.refresh();
  }

  /** Ends tasks and runs their clean-up. It completes once all that is over. */
  remove(tasks: readonly RunningTask[]): Observable<void> {
    return new Observable((subscriber) => {
      for (const task of tasks) task.lifetime.unsubscribe();
      // A `prepare` that ends the run must return before it can be cleaned up after.
      if (this.inHook) this.flow.waitFor(Promise.resolve());
      this.flow.afterClosing(() => {
        for (const task of tasks) task.cleanUp();
        this.flow.afterClosing(() => {
          subscriber.next();
          subscriber.complete();
        });
      });
    });
  }

  /** A scope for a stage between tasks, whose failures are blamed on `component`. */
  strayScope(component: Component, lifetime: Subscription = this.flow.lifetime): Scope {
    const host = new Host();
    const policy = (host.policy = this.policyOf(component));
    if (this.checkpointed) host.holders = [];
    host.onIncident = (incident) => this.strays.incident(incident);
    const { logger, flow } = this;
    const context = {
      component: component.id,
      taskId: 0,
      taskIndex: 0,
      taskCount: 1,
      taskIds: this.taskIds,
      config: {},
      logger,
      resource: undefined,
    };
    return { flow, task: new Task(context, host), policy, lifetime, fail: flow.fail };
  }

  sample(): WorkerSample {
    const tasks = [...this.tasks.values()];
    const transferred = this.graph.edges.map(() => 0);
    for (const entry of this.bolts.flatMap((bolt) => [...bolt.entries.values()])) {
      transferred[entry.edge.index]! += entry.count;
      entry.count = 0;
    }
    const incidents = [this.strays, ...tasks.map((task) => task.meter)].flatMap((meter) =>
      meter.takeIncidents(),
    );
    const waiting = this.routes.map(({ scope }) => scope.task.host.pending);
    return {
      peer: this.setup.peer,
      tasks: tasks.map((task) => task.sample()),
      transferred,
      waiting,
      incidents,
    };
  }

  private createTask(component: Component, taskId: number): RunningTask {
    const index = taskId - component.firstTask;
    const outputs = this.outputs.get(component.id)!;
    const task =
      component.kind === 'bolt'
        ? new BoltTask(this, component, index, outputs)
        : new SpoutTask(
            this,
            component,
            index,
            outputs,
            this.setup.sources.get(component.id) ?? (component as SpoutComponent).source,
          );
    this.tasks.set(taskId, task);
    return task;
  }

  private wire(component: Component, placement: Placement, stale: (edge: Edge) => boolean): void {
    const outputs = this.outputs.get(component.id)!;
    outputs.routes = this.graph.edges
      .filter(({ from }) => from === component.id)
      .map((edge) => {
        if (stale(edge)) this.routes[edge.index] = this.route(edge, placement);
        return this.routes[edge.index]!;
      });
    outputs.refresh();
  }

  private route(edge: Edge, placement: Placement): Route {
    const to = findComponent(this.graph.components, edge.to);
    const scope = this.strayScope(to, this.wiring);
    const targets = taskIds(to).map((taskId, taskIndex) => {
      const task = this.tasks.get(taskId) as BoltTask | undefined;
      const entry = task?.entries.get(edge.index);
      if (entry) return this.network?.local?.(entry) ?? entry;
      return this.network!.target(placement[taskId]!, edge, taskIndex, scope);
    });
    return new Route(scope, edge, to, targets);
  }

  private checkSourcesDiffer(): void {
    const seen = new Map<unknown, string>();
    for (const { exclusive, source, component } of this.spouts) {
      // Tasks may well be given one array, such as the same empty one.
      if (!exclusive || Array.isArray(source)) continue;
      if (seen.get(source) === component.id) throw sharedSourceError(component.id, source);
      seen.set(source, component.id);
    }
  }
}
