import type { Component, Graph } from '../graph/graph.ts';
import type { Flow } from '../tuple/flow.ts';
import { BoltTask } from './bolt-task.ts';
import type { Network } from './network.ts';
import type { RunningTask } from './running-task.ts';
import type { Outputs } from './wiring.ts';

interface Share {
  readonly graph: Graph;
  readonly flow: Flow;
  readonly network: Network | undefined;
  readonly outputs: ReadonlyMap<string, Outputs>;
  tasksOf(component: Component): RunningTask[];
}

/**
 * Passes the end of input through one worker's share of the graph. A component is finished on a
 * worker once its inputs are finished on every worker, its tasks there have ended, and its routers
 * there are empty. Word of that follows its last tuple on each link, so none is overtaken.
 */
export class Ending {
  private readonly share: Share;
  private readonly peer: number;
  private readonly onFinished: () => void;
  /** For each component, the peers on which it is finished. */
  private finishedOn = new Map<string, Set<number>>();
  /** Components whose inputs are finished, with how many of their tasks here have yet to end. */
  private readonly open = new Map<string, number>();
  private running = false;
  private reported = false;

  constructor(share: Share, peer: number, onFinished: () => void) {
    this.share = share;
    this.peer = peer;
    this.onFinished = onFinished;
  }

  /** Forgets all progress, which is worked out again after a rebalance or a death. */
  reset(): void {
    this.running = this.reported = false;
    this.finishedOn = new Map();
    this.open.clear();
  }

  start(): void {
    this.running = true;
    this.advance();
  }

  finished(component: string, peer: number): void {
    this.finishedOn.set(component, (this.finishedOn.get(component) ?? new Set<number>()).add(peer));
    this.advance();
  }

  taskEnded(component: Component): void {
    const open = this.open.get(component.id);
    if (open === undefined) return;
    this.open.set(component.id, open - 1);
    if (open === 1) this.flush(component);
  }

  private advance(): void {
    const { graph, network, flow } = this.share;
    if (!this.running || flow.lifetime.closed) return;
    const peers = [this.peer, ...(network?.peers() ?? [])];
    const everywhere = (id: string): boolean =>
      peers.every((peer) => this.finishedOn.get(id)?.has(peer));
    for (const component of graph.components) {
      if (this.open.has(component.id)) continue;
      if (component.kind === 'bolt' && !component.inputs.every(({ from }) => everywhere(from)))
        continue;
      const tasks = this.share.tasksOf(component);
      // One more than the tasks, so that the count cannot reach 0 inside the loop.
      this.open.set(component.id, 1 + tasks.filter((task) => !task.exit.ended).length);
      for (const task of tasks) if (task instanceof BoltTask) task.endInput();
      this.taskEnded(component);
    }
    if (this.reported || !graph.components.every(({ id }) => everywhere(id))) return;
    this.reported = true;
    this.onFinished();
  }

  private flush({ id }: Component): void {
    const { routes } = this.share.outputs.get(id)!;
    const { finishedOn } = this;
    let left = routes.length + 1;
    const { network } = this.share;
    const finish = (): void => {
      if (finishedOn !== this.finishedOn) return;
      network?.finished(id);
      this.finished(id, this.peer);
    };
    const next = (): void => {
      if (--left > 0) return;
      if (network?.after) network.after(finish);
      else finish();
    };
    for (const { router } of routes) router.whenEmpty(next);
    next();
  }
}
