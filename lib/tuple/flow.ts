import { asyncScheduler, Subscription } from 'rxjs';
import type { Policy } from './policy.ts';
import type { Keepsake } from './task.ts';
import type { Tree } from './tree.ts';

export interface Sleeper {
  woken: boolean;
  pump(): void;
}

/** Follows one spout task's trees, to tell how far its event time has come. */
export interface SpoutWatcher {
  /** Trees open in the order of their source. */
  opened(tree: Tree): void;
  closed(tree: Tree): void;
  /** The source has nothing to give. Backpressure does not count. The next `opened` ends it. */
  starved(): void;
  /** The source has ended. Some of its trees may still be open. */
  ended(): void;
  /** The spout has stopped for now: a time to publish progress. */
  rested(): void;
}

export interface WatchedSpout {
  /** Unique among the spout tasks of a run. */
  readonly id: string;
  readonly component: string;
  /** In a pipe, the event-time stages that its trees reach. */
  readonly clocks: readonly string[] | undefined;
  /** The partition of the value whose tree is being opened, if the source has partitions. */
  partition(): string | undefined;
  /** The partitions that the source reads now, as `Reader.partitions` gives them. */
  partitions(): ReadonlyMap<string, boolean | 'ended'> | undefined;
  /** Stops its reading while it is far ahead of another spout in event time, or lets it go on. */
  pause(paused: boolean): void;
  /** Ends with the spout's last tree, or with the run. */
  readonly lifetime: Subscription;
}

/**
 * What all the stages of one subscribed pipe, or of one worker's share of a topology, have in
 * common.
 *
 * Work happens in turns. Whatever starts some from a promise or a timer brackets it with `enter`
 * and `leave`. Spouts pull only between turns, so a stage is never re-entered while it emits, and
 * the stack is as deep as the pipeline however long the input is.
 */
export class Flow {
  readonly lifetime = new Subscription();
  /** Ends the whole run with an error. */
  readonly fail: (error: unknown) => void;
  /** Tuples that library stages hold: queued, running or waiting for a retry. */
  jobs = 0;
  /** Asynchronous calls under way. */
  working = 0;
  /** Spouts and replays that can do nothing until open trees finish. */
  stalled = 0;
  /** The end of input is only a stop, from which a checkpoint will resume. */
  suspending = false;
  /** Clean-up, such as a last commit or a child's exit, that the end of the run waits for. */
  readonly closing = new Set<Promise<void>>();
  /** Called between turns while no call is under way. One returns true if it started work. */
  readonly whenQuiet = new Set<() => boolean>();
  /** In a topology: the components whose outputs reach a stage that goes by event time. */
  beforeEventTime: readonly string[] = [];
  /** Set by event-time bolts before any spout starts. */
  watchSpout: ((spout: WatchedSpout) => SpoutWatcher) | undefined;
  /** Set by event-time bolts: opens a tree that no spout waits for, on behalf of a stage. */
  startTree: ((origin: object, value: unknown, policy: Policy) => Tree) | undefined;
  /** Set by a runtime with several workers: takes a message to the flows of the others. */
  forward: ((topic: string, message: unknown) => void) | undefined;
  /** The flow that takes this one's tuples, if it subscribed to them late, as `switchMap` does. */
  outer: Flow | undefined;
  /** Set by a spout that acks its source. Gives an error if a crash would lose some of `kept`. */
  refusal: ((kept: readonly Keepsake[]) => Error | undefined) | undefined;
  private stallsOuter = false;
  private readonly listeners = new Map<string, Set<(message: never) => void>>();
  /** The current turn was started by a user's operator. */
  private visited = false;
  private depth = 0;
  private turnIsDue = false;
  private alarm: Subscription | undefined;
  private readonly woken: Sleeper[] = [];

  constructor(fail: (error: unknown) => void) {
    this.fail = fail;
  }

  /** False during a visit, which may be only the first of several. */
  get inTurn(): boolean {
    return this.depth > 0 && !this.visited;
  }

  enter(): void {
    this.depth++;
  }

  leave(): void {
    if (this.depth === 1) {
      do {
        for (let sleeper = this.woken.shift(); sleeper; sleeper = this.woken.shift()) {
          sleeper.woken = false;
          sleeper.pump();
        }
      } while (this.whenQuiet.size > 0 && this.working === 0 && this.stir());
      if (this.outer) this.stallOuter();
    }
    this.depth--;
  }

  /** `enter`, for a call from a user's operator, such as from the timer of a stock `bufferTime`. */
  beginVisit(): void {
    if (this.depth++ === 0) this.visited = true;
  }

  /** Spouts pull only once that operator has returned: `bufferTime` drops what comes as it emits. */
  endVisit(): void {
    if (--this.depth > 0) return;
    this.visited = false;
    if (this.turnIsDue || (this.woken.length === 0 && this.whenQuiet.size === 0)) return;
    this.turnIsDue = true;
    queueMicrotask(() => this.takeDueTurn());
    // Virtual time runs no microtasks, and TestScheduler fails on an asap action that ends a timer.
    if (this.alarm) return;
    this.alarm = asyncScheduler.schedule(() => {
      this.alarm = undefined;
      this.takeDueTurn();
    });
    this.lifetime.add(this.alarm);
  }

  /** Runs `work` as a turn. */
  turn(work?: () => void): void {
    this.enter();
    work?.();
    this.leave();
  }

  /** Has `sleeper` pump once the current turn is over, or now if there is none. */
  wake(sleeper: Sleeper): void {
    if (sleeper.woken) return;
    sleeper.woken = true;
    this.woken.push(sleeper);
    if (this.depth === 0) this.turn();
  }

  /** From now on `outer` takes this flow's tuples. */
  join(outer: Flow): void {
    if (outer === this.outer) return;
    this.stallOuter(false);
    this.outer = outer;
    outer.refusal ??= this.refusal;
    this.lifetime.add(() => this.stallOuter(false));
    this.stallOuter();
  }

  /** Ends `lifetime` with the run at the latest. */
  adopt(lifetime: Subscription): void {
    if (this.outer) this.outer.adopt(lifetime);
    else this.lifetime.add(lifetime);
  }

  /** Makes the end of the run wait for `work`, and fails the run if it rejects. */
  waitFor(work: PromiseLike<unknown>): void {
    const settled: Promise<void> = Promise.resolve(work)
      .then(undefined, this.fail)
      .then(() => void this.closing.delete(settled));
    this.closing.add(settled);
    this.outer?.waitFor(settled);
  }

  /** Calls `then` once no clean-up is under way: at once, if none is. */
  afterClosing(then: () => void): void {
    if (this.closing.size === 0) then();
    else void Promise.all(this.closing).then(() => this.afterClosing(then));
  }

  /** Tells every listener to `topic`, on every worker. Messages must be plain data. */
  broadcast(topic: string, message: unknown): void {
    this.forward?.(topic, message);
    this.hear(topic, message);
  }

  hear(topic: string, message: unknown): void {
    this.listeners.get(topic)?.forEach((listener) => listener(message as never));
  }

  /** Returns the function that stops listening. */
  listen(topic: string, listener: (message: never) => void): () => void {
    const listeners = this.listeners.get(topic) ?? new Set();
    this.listeners.set(topic, listeners.add(listener));
    return () => listeners.delete(listener);
  }

  /** Tells the outer flow whether its batches are all that a spout here can be waiting for. */
  private stallOuter(stalls = this.stalled > 0 && this.working === 0): void {
    const { outer } = this;
    if (!outer || stalls === this.stallsOuter) return;
    this.stallsOuter = stalls;
    outer.beginVisit();
    outer.stalled += stalls ? 1 : -1;
    outer.stallOuter();
    outer.endVisit();
  }

  private takeDueTurn(): void {
    if (!this.turnIsDue) return;
    this.turnIsDue = false;
    this.turn();
  }

  private stir(): boolean {
    let started = false;
    for (const listener of this.whenQuiet) started = listener() || started;
    return started || this.woken.length > 0;
  }
}
