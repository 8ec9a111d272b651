import { asyncScheduler, type Subscription } from 'rxjs';
import type { Scope } from '../tuple/scope.ts';
import type { Tree, TreeOwner } from '../tuple/tree.ts';
import type { Clock, ClockListener } from './clock.ts';
import { progressOf, watchEventTime, type Progress } from './progress.ts';
import { earliestOf } from './report.ts';
import type { ResultTrees } from './result-trees.ts';
import type { Scale } from './windowing.ts';

/** A window or join task, as its time sees it. */
export interface Keeper {
  readonly watermark: number;
  /** The first time at which it has something to do. */
  readonly due: number;
  readonly trees: ResultTrees;
  /** Emits all that ends at or before `time`. */
  advance(time: number): void;
}

/** Gives a task's values their times, and moves its watermark. */
export interface Time<In> {
  of(value: In): number;
  /** A value of `tree` has been dealt with. */
  saw(time: number, tree: Tree): void;
  /** The keeper has something to do at `due`. */
  expect(due: number): void;
  stop(): void;
}

export interface EventTimeParts<In> {
  readonly timestamp: (value: In) => number;
  readonly lag: number;
  readonly idleTimeout: number;
}

export class EventTime<In> implements Time<In>, ClockListener {
  readonly of: (value: In) => number;
  private readonly lag: number;
  private readonly scale: Scale;
  private readonly keeper: Keeper;
  private readonly progress: Progress;
  private readonly clock: Clock;
  private readonly earliest: string;
  /** No earlier time can move the watermark. */
  private telling = -Infinity;
  /** An owner whose trees are known to be covered by a report. */
  private covered: TreeOwner | undefined;
  private stopped = false;

  constructor(scope: Scope, id: string, parts: EventTimeParts<In>, scale: Scale, keeper: Keeper) {
    this.of = parts.timestamp;
    this.lag = parts.lag;
    this.scale = scale;
    this.keeper = keeper;
    this.earliest = earliestOf(id);
    scope.task.host.traits.add('eventTime');
    this.progress = watchEventTime(scope.flow);
    this.clock = this.progress.clock(scope, id, parts.idleTimeout, this);
  }

  saw(time: number, tree: Tree): void {
    const { clock } = this;
    if (time < this.telling && clock.sole) return;
    if (tree.owner !== this.covered) {
      if (!this.progress.covers(tree)) return this.progress.stray(clock.id, time);
      if (!tree.parents) this.covered = tree.owner;
    }
    tree.stamp(clock.id, time);
    if (clock.chained) tree.stamp(this.earliest, -time);
  }

  onClock({ time, quiet }: Clock): void {
    const { keeper } = this;
    if (this.stopped) return;
    keeper.advance(time - this.lag);
    this.telling = this.scale.next(keeper.watermark) + this.lag;
    keeper.trees.reach(keeper.watermark, quiet);
  }

  expect(): void {}

  stop(): void {
    this.stopped = true;
  }
}

/** As the time of an alarm, it is before any that could be asked for. */
const STOPPED = -Infinity;
const LONGEST_ALARM = 2 ** 31 - 1;
/** While a later window waits on a task, it hears of the task's time at most this often. */
const HEARTBEAT = 100;

export class ProcessingTime<In> implements Time<In> {
  private readonly progress: Progress;
  private readonly scale: Scale;
  private readonly keeper: Keeper;
  private alarm: Subscription | undefined;
  private alarmAt = Infinity;
  private unused = true;

  constructor(scope: Scope, scale: Scale, keeper: Keeper) {
    this.progress = progressOf(scope.flow);
    this.scale = scale;
    this.keeper = keeper;
    // A topology learns only once all its tasks are built whether one of them waits on this one.
    if (scope.task.context.component || keeper.trees.awaited) this.expect(asyncScheduler.now());
    scope.lifetime.add(() => this.stop());
  }

  of(): number {
    const now = this.progress.wallClock.now();
    const { keeper } = this;
    // A busy spout keeps timers waiting.
    if (now >= keeper.due) keeper.advance(now);
    // The system's clock can be set back.
    return now > keeper.watermark ? now : keeper.watermark;
  }

  saw(): void {}

  expect(due: number): void {
    this.unused &&= this.keeper.due === Infinity;
    if (due >= this.alarmAt) return;
    this.alarm?.unsubscribe();
    this.alarmAt = due;
    const delay = Math.min(Math.max(0, due - asyncScheduler.now()), LONGEST_ALARM);
    this.alarm = asyncScheduler.schedule(() => this.progress.whenThawed(() => this.ring()), delay);
  }

  stop(): void {
    this.alarm?.unsubscribe();
    this.alarmAt = STOPPED;
  }

  private ring(): void {
    const { keeper } = this;
    const now = asyncScheduler.now();
    if (this.alarmAt === STOPPED) return;
    this.alarmAt = Infinity;
    keeper.advance(now);
    keeper.trees.reach(keeper.watermark, this.unused);
    const beat = keeper.trees.awaited ? Math.max(this.scale.next(now), now + HEARTBEAT) : Infinity;
    this.expect(Math.min(keeper.due, beat));
  }
}
