import type { Tree, TreeOwner } from '../tuple/tree.ts';

/**
 * The owner of a count window's result, which holds open the tree of the value that completed it,
 * its `receipt`. That gives backpressure and event time. It is not that tree's child: running the
 * one value again from its root would not bring the window back.
 */
export const FOLLOWER: TreeOwner = {
  done({ receipt, stamps }: Tree): void {
    const cause = receipt as Tree;
    stamps?.forEach((time, clock) => cause.stamp(clock, time));
    cause.release();
  },
};
