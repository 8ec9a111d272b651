import { Roster } from '../key/roster.ts';
import type { Flow, SpoutWatcher, WatchedSpout } from '../tuple/flow.ts';
import type { Tree } from '../tuple/tree.ts';
import { Alignment } from './alignment.ts';
import { Prefix } from './prefix.ts';
import type { Board, Lane, Report } from './report.ts';

/** The lane of the values that have no partition. */
const WHOLE = '';

/** Keeps the report of one spout task, with a lane for each of its partitions. */
export class SpoutProgress implements SpoutWatcher {
  private readonly spout: WatchedSpout;
  private readonly flow: Flow;
  private readonly board: Board;
  private readonly report: Report;
  private readonly alignment: Alignment;
  private readonly whole: Prefix;
  private readonly partitions = new Map<string, Prefix>();
  /** The partition of each open tree that has one, but for the newest, which most often finishes first. */
  private readonly homes = new Roster<Tree, Prefix>();
  private newest: Tree | undefined;
  private newestHome: Prefix;
  private announced = false;
  private reading = false;
  private hungry = false;
  private exhausted = false;

  constructor(id: string, spout: WatchedSpout, flow: Flow, board: Board) {
    this.spout = spout;
    this.flow = flow;
    this.board = board;
    this.newestHome = this.whole = new Prefix(board);
    const { component, clocks } = spout;
    const lanes = new Map([[WHOLE, this.whole.lane]]);
    this.report = { id, born: Date.now(), component, task: spout.id, clocks, lanes, ended: false };
    this.alignment = new Alignment(spout, this.report, board);
    board.post(this.report);
    spout.lifetime.add(() => board.withdraw(this.report));
  }

  opened(tree: Tree): void {
    if (!this.reading) {
      this.reading = true;
      if (!this.announced) this.board.owners.add(tree.owner);
      this.announced = true;
      // A partition that came while the spout rested must count before the others move on.
      this.survey();
    }
    const partition = this.spout.partition();
    if (partition === undefined) this.openInWhole(tree);
    else this.openIn(this.partition(partition), tree);
    this.alignment.step();
    this.board.between();
  }

  closed(tree: Tree): void {
    if (this.partitions.size === 0) return this.whole.close(tree);
    if (tree === this.newest) {
      this.newest = undefined;
      return this.newestHome.close(tree);
    }
    const home = this.homes.get(tree);
    if (home) this.homes.delete(tree);
    (home ?? this.whole).close(tree);
  }

  starved(): void {
    this.hungry = true;
  }

  ended(): void {
    // A spout that is stopped for now has more to give, and time must not pass it by.
    this.exhausted = !this.flow.suspending;
    this.rested();
  }

  rested(): void {
    const { whole, report } = this;
    this.survey();
    whole.lane.waiting = this.hungry && whole.size === 0;
    this.reading = this.hungry = false;
    if (this.exhausted) report.ended = whole.size + this.homes.size === 0 && !this.newest;
    this.board.changed();
  }

  private openInWhole(tree: Tree): void {
    const { whole } = this;
    if (whole.lane.opened === 0) this.list(WHOLE, whole.lane);
    whole.open(tree);
  }

  private openIn(home: Prefix, tree: Tree): void {
    if (this.newest !== undefined) this.homes.set(this.newest, this.newestHome);
    this.newest = tree;
    this.newestHome = home;
    home.open(tree);
  }

  private survey(): void {
    const current = this.spout.partitions();
    if (!current) return;
    if (this.whole.lane.opened === 0) this.list(WHOLE, undefined);
    for (const name of current.keys()) this.partition(name);
    for (const [name, { lane, size }] of this.partitions) {
      const state = current.get(name);
      // A partition that was taken away counts until it is idle, by when its new owner has it.
      lane.waiting = size === 0 && state !== false;
      lane.ended = size === 0 && state === 'ended';
      if (state !== undefined || lane.opened > 0) continue;
      this.partitions.delete(name);
      this.list(`#${name}`, undefined);
    }
  }

  private partition(name: string): Prefix {
    let prefix = this.partitions.get(name);
    if (prefix) return prefix;
    this.partitions.set(name, (prefix = new Prefix(this.board)));
    this.list(`#${name}`, prefix.lane);
    return prefix;
  }

  private list(name: string, lane: Lane | undefined): void {
    const { lanes } = this.report;
    if (lanes.get(name) === lane) return;
    if (lane) lanes.set(name, lane);
    else lanes.delete(name);
    this.board.reshaped();
  }
}
