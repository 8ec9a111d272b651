import type { Flow } from '../tuple/flow.ts';
import { BRANCH, branch, type Tree } from '../tuple/tree.ts';
import type { Arrival } from './inbox.ts';

interface Detained {
  readonly arrival: Arrival;
  readonly index: number;
  readonly tree: Tree;
  /** Its bolt's position in the graph. */
  readonly depth: number;
}

/**
 * While a worker has tuples that were on its predecessor when that died, it runs one tuple at a time
 * and tells the sender which, so that another death is blamed on that one alone. A tuple's own
 * descendants may come back here from other workers, so one deeper in the graph may start beside it.
 */
export class Probation {
  private readonly flow: Flow;
  /** A FIFO for each depth. */
  private readonly waiting = new Map<number, Set<Detained>>();
  private readonly running = new Set<Detained>();
  private deferred: (() => void)[] = [];
  private suspects = 0;
  woken = false;

  constructor(flow: Flow) {
    this.flow = flow;
  }

  get active(): boolean {
    return this.suspects > 0 || this.woken;
  }

  detain(arrival: Arrival, index: number, tree: Tree, depth: number): void {
    tree.retain();
    // A lone tuple would wait in vain for a batch to fill.
    if (arrival.batch.suspect && this.suspects++ === 0) this.flow.stalled++;
    this.waiting.set(
      depth,
      (this.waiting.get(depth) ?? new Set<Detained>()).add({ arrival, index, tree, depth }),
    );
    this.flow.wake(this);
  }

  /** Runs `work` behind the tuples that are waiting now. */
  after(work: () => void): void {
    if (!this.active) return work();
    this.deferred.push(work);
    this.flow.wake(this);
  }

  pump(): void {
    for (const depth of [...this.waiting.keys()].sort((a, b) => b - a)) {
      const queue = this.waiting.get(depth)!;
      for (const next of queue) {
        if (this.suspects > 0 && [...this.running].some((other) => other.depth >= depth)) break;
        queue.delete(next);
        this.start(next);
      }
      if (queue.size === 0) this.waiting.delete(depth);
    }
    if (this.waiting.size === 0) for (const work of this.deferred.splice(0)) work();
  }

  private start(detained: Detained): void {
    const { arrival, index, tree } = detained;
    if (this.suspects === 0) {
      arrival.deliver(index, tree);
      return tree.release();
    }
    const own = branch([tree], {
      done: (finished) => {
        this.running.delete(detained);
        if (arrival.batch.suspect && --this.suspects === 0) this.flow.stalled--;
        BRANCH.done(finished);
        arrival.announce(index, false);
        this.flow.wake(this);
      },
    });
    tree.release();
    this.running.add(detained);
    arrival.announce(index, true);
    arrival.deliver(index, own);
    own.release();
  }
}
