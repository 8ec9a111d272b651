import { StormError } from '../errors/storm-error.ts';
import type { Component, Edge } from '../graph/graph.ts';
import { Router, type Target } from '../grouping/router.ts';
import { NO_KEY } from '../key/key.ts';
import type { Scope } from '../tuple/scope.ts';
import { fanOut, type Sink } from '../tuple/sink.ts';
import { DEFAULT_STREAM, isStreamed, type Streamed } from '../tuple/stream.ts';
import type { Tree } from '../tuple/tree.ts';
import type { Emitter } from './exit.ts';

/** Stream names may come from data, so no more than this many are remembered. */
const MAX_CACHED = 1000;

/** One edge on one worker. All the sending tasks there share its router. */
export class Route {
  readonly edge: Edge;
  readonly router: Router<unknown>;
  readonly scope: Scope;
  private readonly firstTask: number;
  private readonly targets: readonly Target<unknown>[];

  constructor(scope: Scope, edge: Edge, to: Component, targets: readonly Target<unknown>[]) {
    this.edge = edge;
    this.scope = scope;
    this.firstTask = to.firstTask;
    this.targets = targets;
    this.router = new Router(scope, to.id, edge.grouping, targets);
  }

  target(taskId: number): Target<unknown> | undefined {
    return this.targets[taskId - this.firstTask];
  }
}

/** Who listens to a component besides its bolts: subscribers of the run, and `onOutput`. */
export type Listener = (stream: string, consumed: boolean) => Sink<unknown> | undefined;

/** Takes the outputs of a component's tasks on one worker to their streams. */
export class Outputs implements Emitter {
  readonly component: Component;
  routes: readonly Route[] = [];
  readonly taskEnded: () => void;
  private readonly listener: Listener;
  private readonly fail: (error: unknown) => void;
  private readonly named = new Map<string, Sink<unknown>>();
  private readonly heard = new Map<string, Sink<unknown> | undefined>();
  private main: Sink<unknown> = fanOut([]);
  private frozen: [value: unknown, tree: Tree][] | undefined;

  constructor(
    component: Component,
    listener: Listener,
    taskEnded: () => void,
    fail: (error: unknown) => void,
  ) {
    this.component = component;
    this.listener = listener;
    this.taskEnded = taskEnded;
    this.fail = fail;
  }

  /** Call after a change to `routes` or to who listens. */
  refresh(): void {
    this.named.clear();
    this.heard.clear();
    this.main = this.sinkOf(DEFAULT_STREAM);
  }

  emit(value: unknown, tree: Tree): void {
    if (this.frozen !== undefined) {
      tree.retain();
      this.frozen.push([value, tree]);
    } else if (isStreamed(value)) {
      this.address(value, tree);
    } else {
      this.main.push(value, tree, NO_KEY);
    }
  }

  freeze(): void {
    this.frozen ??= [];
  }

  thaw(): void {
    const kept = this.frozen ?? [];
    this.frozen = undefined;
    for (const [value, tree] of kept) {
      this.emit(value, tree);
      tree.release();
    }
  }

  /** The sink of those who listen to a stream besides its bolts. */
  heardBy(stream: string): Sink<unknown> | undefined {
    if (this.heard.has(stream)) return this.heard.get(stream);
    const sink = this.listener(stream, this.routesOf(stream).length > 0);
    if (this.heard.size < MAX_CACHED) this.heard.set(stream, sink);
    return sink;
  }

  private address({ stream, value, taskId }: Streamed, tree: Tree): void {
    if (taskId === undefined)
      return (this.named.get(stream) ?? this.sinkOf(stream)).push(value, tree, NO_KEY);
    const routes = this.routesOf(stream);
    const target = routes.map((route) => route.target(taskId)).find(Boolean);
    if (target) return target.sink.push(value, tree, NO_KEY);
    const component = this.component.id;
    const message = `it emitted to task ${taskId}, which does not read its stream "${stream}". Take the id from task.taskIds.`;
    const error = new StormError('INVALID_TASK', message, { component, value, permanent: true });
    if (routes[0]) return routes[0].router.reject(value, tree, error);
    // No id could have been right, so the fault is the graph's and not this tuple's.
    tree.abandon();
    this.fail(error);
  }

  private routesOf(stream: string): Route[] {
    return this.routes.filter(({ edge }) => edge.stream === stream);
  }

  private sinkOf(stream: string): Sink<unknown> {
    const routers: Sink<unknown>[] = this.routesOf(stream).map(({ router }) => router);
    const listener = this.heardBy(stream);
    const sink = fanOut(listener ? [listener, ...routers] : routers);
    if (this.named.size < MAX_CACHED) this.named.set(stream, sink);
    return sink;
  }
}
