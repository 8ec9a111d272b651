import { Roster } from '../key/roster.ts';
import type { Tree } from '../tuple/tree.ts';
import { markOf, newLane, type Board, type Lane, type Mark } from './report.ts';

/** An open tree, with the stamps of the finished trees between it and the next open one. */
interface Link {
  readonly label: number;
  earlier: Link | undefined;
  later: Link | undefined;
  behind: Map<string, number> | undefined;
}

/**
 * Keeps a lane's marks at the stamps of its finished prefix: trees finish in any order, but count
 * only once all before them have. A tree costs O(1), and memory follows the open trees, however
 * many finish behind one that is stuck.
 */
export class Prefix {
  readonly lane: Lane = newLane();
  /** How many trees are open. */
  size = 0;
  private readonly board: Board;
  /** Tells its trees from others in every thread. Small enough for V8 to keep in place. */
  private readonly origin = 1 + Math.floor(Math.random() * (2 ** 30 - 1));
  private readonly links = new Roster<Tree, Link>();
  private first: Link | undefined;
  private last: Link | undefined;
  /** Most trees finish before the next one opens, so the newest gets a link only then. */
  private newest: Tree | undefined;
  private newestLabel = 0;

  constructor(board: Board) {
    this.board = board;
  }

  /** The label of the oldest open tree. */
  get oldest(): number | undefined {
    return this.first?.label ?? (this.newest && this.newestLabel);
  }

  open(tree: Tree, label = 0): void {
    if (this.newest !== undefined) this.link(this.newest, this.newestLabel);
    this.newest = tree;
    this.newestLabel = label;
    this.size++;
    tree.origin = this.origin;
    tree.seq = ++this.lane.opened;
    this.lane.waiting = this.lane.ended = false;
  }

  close(tree: Tree): void {
    this.size--;
    let earlier = this.last;
    if (tree === this.newest) {
      this.newest = undefined;
    } else {
      const link = this.unlink(tree);
      earlier = link.earlier;
      link.behind?.forEach((time, clock) => this.credit(earlier, clock, time));
    }
    if (tree.stamps === undefined) return;
    for (const [clock, time] of tree.stamps) this.credit(earlier, clock, time).beats++;
  }

  private credit(earlier: Link | undefined, clock: string, time: number): Mark {
    const mark = markOf(this.lane, clock);
    const before = mark.time;
    if (time <= before) return mark;
    if (time > mark.head) mark.head = time;
    if (earlier) {
      const behind = (earlier.behind ??= new Map<string, number>());
      behind.set(clock, Math.max(time, behind.get(clock) ?? time));
    } else {
      mark.time = time;
      this.board.rose(clock, before);
    }
    return mark;
  }

  private link(tree: Tree, label: number): void {
    const link = { label, earlier: this.last, later: undefined, behind: undefined };
    if (this.last) this.last.later = link;
    else this.first = link;
    this.last = link;
    this.links.set(tree, link);
  }

  private unlink(tree: Tree): Link {
    const link = this.links.get(tree)!;
    this.links.delete(tree);
    const { earlier, later } = link;
    if (earlier) earlier.later = later;
    else this.first = later;
    if (later) later.earlier = earlier;
    else this.last = earlier;
    return link;
  }
}
