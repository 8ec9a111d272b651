import { firstValueFrom } from 'rxjs';
import { messageOf, show } from '../../errors/show.ts';
import { StormError } from '../../errors/storm-error.ts';
import { downstreamOf, type Component, type Edge, type Graph } from '../../graph/graph.ts';
import { findComponent } from '../../graph/plan.ts';
import type { Grouping } from '../../grouping/grouping.ts';
import type { Target } from '../../grouping/router.ts';
import { secondTask } from '../../grouping/strategies.ts';
import { hashKey } from '../../key/hash.ts';
import type { Key } from '../../key/key.ts';
import type { Parent } from '../../multilang/child/parent.ts';
import type { Network } from '../../runtime/network.ts';
import type { RunningTask } from '../../runtime/running-task.ts';
import { WorkerApi } from '../../runtime/worker-api.ts';
import { Worker } from '../../runtime/worker.ts';
import { watchEventTime } from '../../time/progress.ts';
import { giveUp } from '../../tuple/dead-letter.ts';
import type { Flow } from '../../tuple/flow.ts';
import type { Scope } from '../../tuple/scope.ts';
import type { Tree } from '../../tuple/tree.ts';
import type { ComponentManifest } from '../manifest.ts';
import { routeTo, streamOf } from '../wire.ts';
import type { Origin } from './identity.ts';
import type { Port, Refuse } from './parcel.ts';
import type { Storage } from './redis.ts';
import { Broadcasts } from './signals.ts';
import { applyNotes } from './stamps.ts';

/** The rest of the cluster counts as one peer. */
const [HERE, ELSEWHERE] = [1, 2];

const NEVER_BUSY: Target<unknown>['load'] = { queued: 0, held: 0, onRelief: new Set() };

export interface SiteSetup {
  readonly parent: Parent;
  readonly graph: Graph;
  readonly components: readonly ComponentManifest[];
  /** The milliseconds after which Storm gives a tuple up. */
  readonly timeout: number;
  /** Absent without Redis. */
  readonly storage: Storage | undefined;
  readonly fail: (error: unknown) => void;
}

/** The spout's or the bolt's side of the link to Storm. */
export interface Sender {
  send(port: Port, value: unknown, tree: Tree): void;
  /** A hash of the identity that `value` will have when it is sent in `tree`. */
  hash(tree: Tree, value: unknown): number;
  /** The task has emitted its last. */
  finished(): void;
}

export function senderName(component: string, taskIndex: number): string {
  return `${component}#${taskIndex}`;
}

/** The one task that this process serves, on the runtime's own worker. */
export class Site {
  readonly component: Component;
  readonly name: string;
  readonly epoch = crypto.randomUUID().slice(0, 13);
  readonly worker: Worker;
  readonly flow: Flow;
  readonly api: WorkerApi;
  readonly broadcasts: Broadcasts;
  /** What the client found of the components behind this one. */
  readonly behind: readonly ComponentManifest[];
  /** Some window may be waiting for the stamps of this task's trees. */
  readonly feedsEventTime: boolean;
  readonly lane: number;
  private readonly storage: Storage | undefined;
  private readonly taskId: number;
  private readonly sender: Sender;
  private readonly scopes: Scope[] = [];
  /** The tree of the value that is being routed. */
  private routing: Tree | undefined;

  constructor(
    { parent, graph, components, storage, fail }: SiteSetup,
    sender: Sender,
    checkpointed: boolean,
  ) {
    const { component: id, taskIndex, taskCount } = parent.task;
    const component = (this.component = findComponent(graph.components, id));
    if (taskCount !== component.tasks) {
      const message = `Storm runs ${taskCount} tasks of it, but the topology has ${component.tasks}. Its file must build the same topology everywhere, and topology.max.task.parallelism must allow it.`;
      throw new StormError('TOPOLOGY_CHANGED', message, { component: id });
    }
    this.sender = sender;
    this.storage = storage;
    this.name = senderName(id, taskIndex);
    this.taskId = component.firstTask + taskIndex;
    this.behind = downstreamOf(graph, [id]).map((bolt) => findComponent(components, bolt.id));
    this.lane = findComponent(components, id).lane;
    this.feedsEventTime = this.behind.some(({ eventTime }) => eventTime);
    const edges = graph.edges.map((edge) =>
      edge.from === id && findComponent(components, edge.to).keeps
        ? { ...edge, grouping: this.steady(edge.grouping) }
        : edge,
    );
    const steering = edges.some(({ grouping }, at) => grouping !== graph.edges[at]!.grouping);
    const follow = { push: (_: unknown, tree: Tree) => void (this.routing = tree), end(): void {} };
    this.worker = new Worker({
      graph: { ...graph, edges },
      peer: HERE,
      logger: graph.config.logger ?? parent.logger,
      debug: false,
      checkpointed,
      sources: new Map(),
      deadLetter: ({ config }) => config.deadLetter,
      listener: () => (steering ? follow : undefined),
      finished(): void {},
      failed: fail,
    });
    this.flow = this.worker.flow;
    this.api = new WorkerApi(this.worker);
    this.broadcasts = new Broadcasts(this.flow);
    if (this.feedsEventTime) {
      watchEventTime(this.flow);
      this.flow.beforeEventTime = [id];
    }
    // The rest of a network serves checkpoints and rebalancing, which here are Storm's business.
    const network: Pick<Network, 'peers' | 'target' | 'finished' | 'open' | 'pulse'> = {
      peers: () => [ELSEWHERE],
      target: (_, edge, index, scope) => this.target(edge, index, scope),
      finished: (finished) => (finished === id ? sender.finished() : undefined),
      open(): void {},
      pulse(): void {},
    };
    this.worker.network = network as Network;
  }

  /** Prepares and builds the task. */
  async build(): Promise<RunningTask> {
    const last = this.worker.graph.components.at(-1)!;
    const placement = Array.from({ length: last.firstTask + last.tasks }, (_, taskId) =>
      taskId === this.taskId ? HERE : ELSEWHERE,
    );
    await firstValueFrom(this.api.place(placement));
    return this.worker.tasks.get(this.taskId)!;
  }

  /** Every task of `component`, which is upstream, has ended. */
  upstreamEnded(component: string): void {
    this.worker.ending.finished(component, ELSEWHERE);
  }

  /** Runs `confirm` as a turn, once the trees of `origins` have the stamps that were sent back. */
  afterStamps(origins: () => Iterable<Origin>, confirm: () => void): void {
    if (!this.feedsEventTime) return this.flow.turn(confirm);
    this.storage!.mail.collect(this.name)
      .then((notes) => {
        applyNotes(notes, origins());
        this.flow.turn(confirm);
      })
      .catch(this.flow.fail);
  }

  /** The id of the bolt that `port` leads to. */
  readerOf(port: Port): string {
    return this.scopes[port.index]!.task.context.component;
  }

  /** Dead-letters a value that cannot be sent, and calls `done` once that is over. */
  giveUp([port, input, tree, cause]: Parameters<Refuse>, done: () => void): void {
    const scope = this.scopes[port.index]!;
    const { id: bolt } = this.component;
    const message = `${show(input)} cannot be sent to "${this.readerOf(port)}": ${messageOf(cause)}`;
    const error = new StormError('UNPORTABLE', message, { component: bolt, value: input, cause });
    const policy = this.worker.policyOf(this.component);
    giveUp(scope, tree, policy, { bolt, input, error, attempts: 1 }, done);
  }

  /** Holds the value's tree open until it is dead-lettered. */
  readonly refuse: Refuse = (port, value, tree, error) => {
    tree.retain();
    this.giveUp([port, value, tree, error], () => tree.release());
  };

  private target(edge: Edge, taskIndex: number, scope: Scope): Target<unknown> {
    const { sender } = this;
    const to = findComponent(this.worker.graph.components, edge.to);
    const input =
      to.kind === 'bolt' ? to.inputs.findIndex(({ index }) => index === edge.index) : -1;
    const port = {
      index: this.scopes.length,
      stream: streamOf(to.id, input),
      route: routeTo(taskIndex, to.tasks),
    };
    if (edge.from === this.component.id) this.scopes.push(scope);
    const sink = {
      push: (value: unknown, tree: Tree) => sender.send(port, value, tree),
      end(): void {},
    };
    return { sink, local: false, load: NEVER_BUSY };
  }

  /** A grouping that chooses by load would take a replayed value past the task that applied it. */
  private steady(grouping: Grouping<unknown>): Grouping<unknown> {
    const hash = (value: unknown): number => this.sender.hash(this.routing!, value);
    if (grouping.anyTask)
      return {
        ...grouping,
        prepare:
          ({ count }) =>
          (value) =>
            hash(value) % count,
      };
    if (grouping.name !== 'partialKey') return grouping;
    return {
      ...grouping,
      prepare:
        ({ count }) =>
        (value, key) =>
          eitherTask(key, count, hash(value) % 2),
    };
  }
}

/** The first or the second of a key's two tasks. */
function eitherTask(key: Key, count: number, which: number): number {
  const hash = hashKey(key);
  return which === 0 || count === 1 ? hash % count : secondTask(hash, count);
}
