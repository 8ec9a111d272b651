import { asyncScheduler, type Subscription } from 'rxjs';
import type { Flow, Sleeper } from '../tuple/flow.ts';
import type { Scope } from '../tuple/scope.ts';
import type { Tree, TreeOwner } from '../tuple/tree.ts';
import { Clock, type ClockListener } from './clock.ts';
import { FOLLOWER } from './follower.ts';
import type { Board, Report } from './report.ts';
import { SpoutProgress } from './spout-progress.ts';
import { Strays } from './strays.ts';
import { WallClock } from './wall-clock.ts';

const REPORTS = 'eventTime.reports';
const HELLO = 'eventTime.hello';
/** Other workers hear of progress at most once in this many milliseconds. */
const PUBLISH_DELAY = 5;

const PROGRESS: unique symbol = Symbol.for('rxstorm.progress');

/**
 * Event time on one flow. Watermarks do not travel with the tuples. A window stamps each tree with
 * the times that it saw, and whoever opened the tree reports the stamps of its finished prefix. All
 * that came before has then been applied, wherever it went and however often it was retried.
 */
export class Progress implements Board, Sleeper {
  woken = false;
  readonly owners = new WeakSet<TreeOwner>();
  readonly wallClock: WallClock;
  private readonly flow: Flow;
  private readonly reports = new Map<string, Report>();
  private readonly own = new Set<Report>();
  private readonly stages = new Set<string>();
  private readonly clocks = new Map<string, Clock>();
  private strays: Strays | undefined;
  private publishing: Subscription | undefined;
  /** Present while time is frozen. */
  private sleepers: (() => void)[] | undefined;
  private spouts = 0;
  private holds = 0;
  private stale = false;
  private rewired = true;

  constructor(flow: Flow) {
    this.flow = flow;
    this.wallClock = new WallClock(flow);
    flow.lifetime.add(() => this.publishing?.unsubscribe());
  }

  /** Whether any stage of the run goes by event time. */
  get watched(): boolean {
    return this.flow.watchSpout !== undefined;
  }

  watch(): void {
    if (this.watched) return;
    const { flow } = this;
    flow.watchSpout = (spout) => {
      const id = spout.component ? spout.id : `spout ${this.spouts++}`;
      return new SpoutProgress(id, spout, flow, this);
    };
    const strays = new WeakMap<object, Strays>();
    flow.startTree = (origin, value, policy) => {
      if (!strays.has(origin)) strays.set(origin, new Strays(this));
      return strays.get(origin)!.open(value, policy);
    };
    flow.listen(REPORTS, (reports: Report[]) => this.hear(reports));
    // Workers start in any order, and one that was not listening yet has missed the first reports.
    flow.listen(HELLO, () => this.publish());
    flow.broadcast(HELLO, undefined);
  }

  /** Keeps this worker's clocks still, while there are tuples that no report covers. */
  hold(): () => void {
    this.holds++;
    return () => {
      this.holds--;
      this.refresh();
    };
  }

  /**
   * Stops time of both kinds until `thaw`. A task that is built but not yet restored must not tell
   * later windows that it has nothing more to give.
   */
  freeze(): void {
    this.sleepers ??= [];
  }

  thaw(): void {
    const { sleepers = [] } = this;
    this.sleepers = undefined;
    this.flow.turn(() => sleepers.forEach((wake) => wake()));
    this.refresh();
  }

  /** Runs a timer's `work` as a turn, now or when time goes on. */
  whenThawed(work: () => void): void {
    if (this.sleepers) this.sleepers.push(work);
    else this.flow.turn(work);
  }

  /** The clock that the tasks of a stage share. It tells `listener` until the scope ends. */
  clock(scope: Scope, id: string, idleTimeout: number, listener: ClockListener): Clock {
    const { context, host } = scope.task;
    const site = { id, component: context.component, upstream: host.upstream };
    const clock = this.clocks.get(id) ?? new Clock(site, idleTimeout, () => this.refresh());
    this.clocks.set(id, clock);
    this.rewired = false;
    clock.add(listener);
    scope.lifetime.add(() => {
      clock.listeners.delete(listener);
      if (clock.listeners.size > 0) return;
      clock.stop();
      this.clocks.delete(id);
    });
    return clock;
  }

  /** Whether the stamps on `tree` reach a report, here or on the worker that sent it. */
  covers(tree: Tree): boolean {
    const { owner, parents } = tree;
    if (parents) return parents.some((parent) => this.covers(parent));
    if (owner === FOLLOWER) return this.covers(tree.receipt as Tree);
    return owner.roots !== undefined || this.owners.has(owner);
  }

  /** Counts a time from a tree that no report covers, unless a hold stands for such trees. */
  stray(clock: string, time: number): void {
    if (this.holds === 0) (this.strays ??= new Strays(this)).count(clock, time);
  }

  all(): Iterable<Report> {
    return this.reports.values();
  }

  post(report: Report): void {
    this.reports.set(report.id, report);
    this.own.add(report);
    this.rewired = false;
    // A stage's first report goes ahead of any tuple: it stops clocks from looking further upstream.
    const stage = report.promised?.stage;
    if (stage === undefined || this.stages.has(stage)) return this.publishSoon();
    this.stages.add(stage);
    this.publish();
  }

  withdraw(report: Report): void {
    if (this.flow.lifetime.closed || report.ended) return;
    if (report.component === '') {
      report.ended = true;
    } else {
      // What it last said holds time back until the task reports from its new place.
      for (const lane of report.lanes.values()) lane.waiting = false;
      this.publish();
      this.own.delete(report);
    }
    this.changed();
  }

  between(): void {
    // A spout may go on for long within one turn, and windows must close meanwhile.
    if (this.stale) this.pump();
  }

  reshaped(): void {
    this.rewired = false;
    this.changed();
  }

  changed(): void {
    if (!this.watched || this.flow.lifetime.closed) return;
    this.refresh();
    this.publishSoon();
  }

  rose(id: string, before: number): void {
    const clock = this.clocks.get(id);
    if (clock !== undefined && before <= clock.low) this.refresh();
  }

  pump(): void {
    // Results of one stage can move the clock of the next.
    while (this.stale) {
      this.stale = false;
      if (!this.rewired) {
        this.rewired = true;
        const all = [...this.reports.values()];
        for (const clock of this.clocks.values()) clock.rewire(all);
      }
      if (this.holds > 0 || this.sleepers) return;
      for (const clock of this.clocks.values()) clock.measure();
    }
  }

  private hear(reports: readonly Report[]): void {
    for (const report of reports) {
      const known = this.reports.get(report.id);
      if (known && (this.own.has(known) || known.ended || known.born > report.born)) continue;
      this.reports.set(report.id, report);
    }
    this.rewired = false;
    this.refresh();
  }

  private refresh(): void {
    this.stale = true;
    this.flow.wake(this);
  }

  private publishSoon(): void {
    if (!this.flow.forward) return;
    this.publishing ??= asyncScheduler.schedule(() => {
      this.publishing = undefined;
      this.publish();
    }, PUBLISH_DELAY);
  }

  /** A message replaces all before it. It passes on what has ended, whose worker may be gone. */
  private publish(): void {
    if (!this.watched || !this.flow.forward) return;
    const reports = [...this.reports.values()].filter((each) => each.ended || this.own.has(each));
    this.flow.forward(REPORTS, reports);
  }
}

export function progressOf(flow: Flow & { [PROGRESS]?: Progress }): Progress {
  return (flow[PROGRESS] ??= new Progress(flow));
}

/** Has the spouts that start on `flow` from now on report their event time. */
export function watchEventTime(flow: Flow): Progress {
  const progress = progressOf(flow);
  progress.watch();
  return progress;
}
