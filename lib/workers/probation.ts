import { interval, Subscription } from 'rxjs';
import type { Worker } from '../runtime/worker.ts';
import type { Flow } from '../tuple/flow.ts';
import type { Tree } from '../tuple/tree.ts';

/** A tuple that waits for its turn in front of a task. */
export interface Detainee {
  readonly component: string;
  readonly tree: Tree;
  /** It was on a worker that died, so probation lasts until it has run. */
  readonly suspect: boolean;
  /** Until it is, probation lets neither it nor those behind it start. */
  readonly ready: boolean;
  deliver(): void;
  /** Tells whoever outlives this worker that the tuple has begun, or ceased, to run alone. */
  announce(running: boolean): void;
}

/** The longest that a user's operators may hold a lone tuple before they are given more. */
const LONGEST_PATIENCE = 5000;
/** A call that stands still for half of this, or of the shortest timeout, may be waiting for company. */
const LONGEST_CALL = 30_000;

/**
 * After a death, a worker runs one tuple at a time and says which, so that another death is blamed on
 * that one alone. A trial ends once no task here is at work: what other workers do with the tuple's
 * descendants cannot kill this one.
 */
export class Probation {
  woken = false;
  private readonly worker: Worker;
  private readonly flow: Flow;
  private readonly working: () => boolean;
  /** A FIFO for each component, the last in the graph first. */
  private readonly queues: Map<string, Set<Detainee>>;
  /** Components with an operator such as `bufferCount`, which gives nothing for a lone tuple. */
  private readonly exempt = new Set<string>();
  private readonly timeout: number;
  /** No tuple runs alone, since that would only make calls time out. */
  private waived = false;
  private readonly deferred: (() => void)[] = [];
  private waiting = 0;
  private trial: Detainee | undefined;
  /** The suspects that have yet to run, and the calls of `impose` that have yet to be lifted. */
  private reasons = 0;
  /** Open while it waits for the tasks to finish. */
  private alarm = Subscription.EMPTY;
  private inRecess = false;
  private onRecess: (() => void) | undefined;

  /** `working` says whether a library stage on this worker holds a tuple. */
  constructor(worker: Worker, working: () => boolean) {
    const { components } = worker.graph;
    this.worker = worker;
    this.flow = worker.flow;
    this.working = working;
    this.queues = new Map(components.toReversed().map(({ id }) => [id, new Set()]));
    this.timeout = Math.min(
      LONGEST_CALL,
      ...components.map(({ config }) => config.timeout ?? Infinity),
    );
  }

  /** Whether a tuple that comes now must be detained. */
  get active(): boolean {
    return this.reasons + this.waiting > 0;
  }

  get busy(): boolean {
    return this.waiting + this.deferred.length > 0 || this.trial !== undefined;
  }

  get onTrial(): boolean {
    return this.trial !== undefined;
  }

  /** Keeps probation on until `lift`. */
  impose(): void {
    if (this.reasons++ > 0) return;
    // A lone tuple would wait in vain for a batch to fill.
    this.flow.stalled++;
    this.flow.whenQuiet.add(this.noticeCalm);
  }

  lift(): void {
    if (--this.reasons > 0) return;
    this.waived = false;
    this.flow.stalled--;
    this.flow.whenQuiet.delete(this.noticeCalm);
    this.alarm.unsubscribe();
    this.endTrial();
    this.flow.wake(this);
  }

  detain(detainee: Detainee): void {
    detainee.tree.retain();
    if (detainee.suspect) this.impose();
    this.queues.get(detainee.component)!.add(detainee);
    this.waiting++;
    this.flow.wake(this);
  }

  /** Runs `work` behind the tuples that are waiting now. */
  after(work: () => void): void {
    if (!this.active) return work();
    this.deferred.push(work);
    this.flow.wake(this);
  }

  /** Starts no tuple until `resume`. */
  adjourn(): void {
    this.inRecess = true;
  }

  /** Adjourns, and calls `then` once no tuple is on trial. */
  recess(then: () => void): void {
    this.adjourn();
    this.onRecess = then;
    this.flow.wake(this);
  }

  resume(): void {
    this.inRecess = false;
    this.flow.wake(this);
  }

  pump(): void {
    if (this.flow.lifetime.closed) return;
    for (const queue of this.queues.values()) {
      for (const next of queue) {
        if (!this.isFree() || (this.reasons > 0 && (this.inRecess || !next.ready))) break;
        queue.delete(next);
        this.waiting--;
        this.start(next);
      }
    }
    if (this.isFree()) {
      const { onRecess } = this;
      this.onRecess = undefined;
      onRecess?.();
    }
    if (this.waiting === 0) for (const work of this.deferred.splice(0)) work();
  }

  private start(detainee: Detainee): void {
    const alone = this.reasons > 0 && !this.waived && !this.exempt.has(detainee.component);
    if (alone) (this.trial = detainee).announce(true);
    detainee.deliver();
    detainee.tree.release();
    if (!alone && detainee.suspect) this.lift();
  }

  /** Ends the trial if the tasks have finished, and else waits for that. */
  private isFree(): boolean {
    if (this.reasons === 0) return true;
    if (!this.waived && !this.isCalm()) {
      if (this.alarm.closed) this.wait();
      return false;
    }
    this.alarm.unsubscribe();
    this.endTrial();
    return true;
  }

  private endTrial(): void {
    const { trial } = this;
    this.trial = undefined;
    trial?.announce(false);
    if (trial?.suspect) this.lift();
  }

  private isCalm(): boolean {
    return this.flow.working === 0 && this.holders().length === 0;
  }

  private holders(): string[] {
    return this.worker.bolts
      .filter(({ host, component }) => host.pending > 0 && !this.exempt.has(component.id))
      .map(({ component }) => component.id);
  }

  private wait(): void {
    const patience = Math.min(LONGEST_PATIENCE, this.timeout / 2);
    this.alarm = interval(patience).subscribe(() => {
      if (this.working()) return;
      for (const component of this.holders()) this.exempt.add(component);
      this.flow.wake(this);
    });
    this.alarm.add(this.watchCalls());
    this.flow.lifetime.add(this.alarm);
  }

  /** A client or a child that works in batches may never answer a lone call. */
  private watchCalls(): Subscription {
    const progress = (): number =>
      this.worker.bolts.reduce((sum, { meter }) => sum + meter.received + meter.failed, 0);
    let seen = progress();
    let stillQuarters = 0;
    return interval(this.timeout / 4).subscribe(() => {
      const now = progress();
      const calling = this.flow.working > 0 && this.holders().length > 0;
      stillQuarters = calling && now === seen ? stillQuarters + 1 : 0;
      seen = now;
      if (stillQuarters < 2) return;
      this.waived = true;
      this.flow.wake(this);
    });
  }

  private readonly noticeCalm = (): boolean => {
    if (!this.alarm.closed && this.isCalm()) this.flow.wake(this);
    return false;
  };
}
