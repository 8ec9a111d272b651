import type { Policy } from '../tuple/policy.ts';
import type { Scope } from '../tuple/scope.ts';
import { Tree, type TreeOwner } from '../tuple/tree.ts';
import { Prefix } from './prefix.ts';
import { progressOf, type Progress } from './progress.ts';
import { earliestOf, type Promised, type Report } from './report.ts';
import type { Scale } from './windowing.ts';

/** With this many of its results open, a task holds back the spouts that feed it. */
const MAX_OPEN = 1000;

/**
 * A result outlives the trees of its values, so it starts one of its own. This is to those trees
 * what a spout is to its own: it limits how many pile up, and reports how far they have come.
 */
export class ResultTrees implements TreeOwner {
  private readonly scope: Scope;
  private readonly scale: Scale;
  private readonly progress: Progress;
  private readonly prefix: Prefix;
  private report: Report & { readonly promised: Promised };
  private heldBack: Tree[] = [];
  private next = -Infinity;
  private quiet = false;
  private ended = false;

  constructor(scope: Scope, stage: string, scale: Scale) {
    const { component, taskId } = scope.task.context;
    this.scope = scope;
    this.scale = scale;
    this.progress = progressOf(scope.flow);
    this.prefix = new Prefix(this.progress);
    this.report = {
      // Stages register their state in an order that depends on the pipeline alone.
      id: `${taskId}:${scope.task.host.keepsakes.length}`,
      born: Date.now(),
      component,
      task: String(taskId),
      clocks: scope.clocks,
      lanes: new Map([['', this.prefix.lane]]),
      promised: { stage, next: -Infinity, quiet: false, reach: new Map() },
      ended: false,
    };
    this.progress.owners.add(this);
    this.progress.post(this.report);
    scope.lifetime.add(() => this.leave());
  }

  /** Whether a stage that goes by event time may be waiting for these results. */
  get awaited(): boolean {
    const { clocks, task } = this.scope;
    if (clocks) return clocks.length > 0;
    return task.context.component !== '' && this.progress.watched;
  }

  /** Opens the tree of a result that belongs to `time`. The caller releases it. */
  open(result: unknown, time: number, policy: Policy): Tree {
    const tree = new Tree(this, result, policy);
    tree.receipt = time;
    this.prefix.open(tree, this.next);
    return tree;
  }

  /** Keeps the tree of a value that has been applied open, if too many results are. */
  throttle(tree: Tree): void {
    if (this.prefix.size < MAX_OPEN) return;
    tree.retain();
    this.heldBack.push(tree);
  }

  /** Every result up to `watermark` has been opened. */
  reach(watermark: number, quiet: boolean): void {
    this.next = this.scale.next(watermark);
    this.quiet = quiet;
    this.update();
  }

  end(): void {
    this.ended ||= !this.scope.flow.suspending;
    this.update();
  }

  done(tree: Tree): void {
    this.prefix.close(tree);
    if (tree.stamps) this.learn(tree.receipt as number, tree.stamps);
    if (this.heldBack.length > 0 && this.prefix.size < MAX_OPEN) {
      const trees = this.heldBack;
      this.heldBack = [];
      this.scope.flow.turn(() => trees.forEach((held) => held.release()));
    }
    this.update();
  }

  /** A task that is removed before its end may go on elsewhere. Its open results stay here. */
  private leave(): void {
    const { report, progress } = this;
    if (this.ended || this.scope.flow.lifetime.closed) return;
    if (this.prefix.size > 0 && report.component !== '') {
      this.ended = true;
      this.report = {
        ...report,
        id: `${report.id} left ${Math.random()}`,
        promised: { ...report.promised },
      };
      progress.post(this.report);
    }
    progress.withdraw(report);
  }

  private learn(time: number, stamps: ReadonlyMap<string, number>): void {
    const { reach } = this.report.promised;
    for (const [clock, latest] of stamps) {
      const earliest = -(stamps.get(earliestOf(clock)) ?? -latest);
      const fit = this.scale.reaches.find((each) => latest <= time && earliest >= time - each);
      reach.set(clock, Math.max(reach.get(clock) ?? 0, fit ?? Infinity));
    }
  }

  private update(): void {
    if (!this.awaited) return;
    const { prefix, report } = this;
    const clear = prefix.size === 0;
    prefix.lane.waiting = clear;
    report.promised.next = prefix.oldest ?? this.next;
    report.promised.quiet = clear && this.quiet;
    report.ended = clear && this.ended;
    this.progress.changed();
  }
}
