import { toPortableOrText } from '../runtime/portable.ts';
import type { SavedTuple } from '../runtime/snapshot.ts';
import { rootValues, type Tree } from '../tuple/tree.ts';

/**
 * Gives saved tuples the spout values that are on other threads, for their dead letters. That takes a
 * question for each tree, so it is done only after a death, when such a letter is likely.
 */
export class RootLabels {
  private readonly known = new WeakMap<Tree, Promise<unknown>>();
  private readonly pending: Promise<unknown>[] = [];

  /** `tree` must still be open. */
  label(tuple: SavedTuple, tree: Tree): void {
    let root = this.known.get(tree);
    if (!root) {
      root = Promise.resolve(rootValues(tree)).then(([value]) => toPortableOrText(value));
      this.known.set(tree, root);
    }
    this.pending.push(root.then((value) => Object.assign(tuple, { root: value })));
  }

  /** Resolves once the tuples so far have their labels. */
  settled(): Promise<unknown> {
    return Promise.all(this.pending.splice(0));
  }
}
