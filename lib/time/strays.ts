import { NO_REPLAY, type Policy } from '../tuple/policy.ts';
import { Tree, type TreeOwner } from '../tuple/tree.ts';
import { Prefix } from './prefix.ts';
import type { Board, Report } from './report.ts';

/**
 * Reports trees that start at no spout or window, such as those of a timer in `perTask`. Nothing
 * tells where they will go, so they feed a clock from their first stamp on it.
 */
export class Strays implements TreeOwner {
  private readonly board: Board;
  private readonly prefix: Prefix;

  constructor(board: Board) {
    this.board = board;
    this.prefix = new Prefix(board);
    const id = `stray ${Math.random()}`;
    const report: Report = {
      id,
      born: 0,
      component: id,
      task: id,
      clocks: [],
      lanes: new Map([['', this.prefix.lane]]),
      stray: true,
      ended: false,
    };
    board.owners.add(this);
    board.post(report);
  }

  /** The caller releases the tree. */
  open(value: unknown, policy: Policy): Tree {
    const tree = new Tree(this, value, policy);
    this.prefix.open(tree);
    return tree;
  }

  /** Counts a time from a tree that someone else has opened, as it comes. */
  count(clock: string, time: number): void {
    const tree = this.open(undefined, NO_REPLAY);
    tree.stamp(clock, time);
    tree.release();
  }

  done(tree: Tree): void {
    const { prefix, board } = this;
    const { lane } = prefix;
    const clocks = lane.marks.size;
    prefix.close(tree);
    lane.waiting = prefix.size === 0;
    if (lane.marks.size > clocks) board.reshaped();
    else if (clocks > 0) board.changed();
  }
}
