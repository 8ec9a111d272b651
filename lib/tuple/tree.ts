import { NO_REPLAY, type Policy } from './policy.ts';

export interface Failure {
  readonly error: unknown;
  /** The value that `bolt` failed on. */
  readonly input: unknown;
  readonly bolt: string;
  /** True where the root is to run the tree again; false once the tuple has been dead-lettered. */
  readonly restart: boolean;
}

export interface TreeOwner {
  /** Called once, when the last hold on the tree is released. */
  done(tree: Tree): void;
  /** The root values of a tree whose root is on another thread. */
  roots?(tree: Tree): Promise<readonly unknown[]>;
}

/**
 * A tuple tree, reduced to a count of holds. Its creator has the first hold. A sink only borrows
 * the tree that it is pushed, and takes a hold if it keeps the value past its return, so
 * synchronous work costs no counting at all.
 */
export class Tree {
  private holds = 1;
  readonly owner: TreeOwner;
  /** The spout's value, in a root tree. */
  readonly value: unknown;
  policy: Policy;
  /** Whatever the owner needs to know again in `done`. */
  receipt: unknown = undefined;
  /** When it opened, if it is one of the few whose latency is sampled; else 0. */
  startedAt = 0;
  failure: Failure | undefined = undefined;
  /** The trees that this one holds open. */
  parents: readonly Tree[] | undefined = undefined;
  /** Whether a failure below this tree runs it again from the root. */
  restartable = false;
  /** The latest event time that each clock saw in this tree. Stamps travel up to the root. */
  stamps: Map<string, number> | undefined = undefined;
  /** Under event time: the sequence of trees that its root is in, and its place there. Else 0. */
  origin = 0;
  seq = 0;

  constructor(owner: TreeOwner, value: unknown, policy: Policy) {
    this.owner = owner;
    this.value = value;
    this.policy = policy;
  }

  retain(): void {
    this.holds++;
  }

  release(): void {
    if (--this.holds === 0) this.owner.done(this);
  }

  /** Takes a hold that is never released: the stream has ended, and the tree must not be acked. */
  abandon(): void {
    this.holds++;
  }

  fail(failure: Failure): void {
    if (!this.failure?.restart) this.failure = failure;
  }

  stamp(clock: string, time: number): void {
    this.stamps ??= new Map();
    if (time > (this.stamps.get(clock) ?? -Infinity)) this.stamps.set(clock, time);
  }

  /** Batches make many ways up to one tree, so here and in `tops` each is `met` only once. */
  canRestart(met?: Set<Tree>): boolean {
    if (this.restartable || !this.parents) return this.restartable;
    const seen = met ?? new Set();
    return this.parents.every((parent) => seen.has(parent) || parent.canRestart(seen.add(parent)));
  }

  /** The trees without parents that this one descends from. */
  tops(): Tree[] {
    const met = new Set<Tree>([this]);
    for (const tree of met) tree.parents?.forEach((parent) => met.add(parent));
    return [...met].filter((tree) => !tree.parents);
  }
}

/** The owner of a tree that only holds its parents open. */
export const BRANCH: TreeOwner = {
  done(tree: Tree): void {
    const { stamps, failure } = tree;
    const parents = tree.parents!;
    if (stamps) {
      for (const bearer of bearers(parents))
        stamps.forEach((time, clock) => bearer.stamp(clock, time));
    }
    for (const parent of parents) {
      if (failure) parent.fail(failure);
      parent.release();
    }
  },
};

/**
 * The latest tree of each origin. A time counts once its tree and all before are done, so on an
 * earlier one it would pass the trees in between, which may be open elsewhere.
 */
function bearers(parents: readonly Tree[]): Iterable<Tree> {
  if (parents.length === 1) return parents;
  const latest = new Map<number | Tree, Tree>();
  for (const parent of parents) {
    const origin = parent.origin || parent;
    if (parent.seq >= (latest.get(origin)?.seq ?? 0)) latest.set(origin, parent);
  }
  return latest.values();
}

/** A tree anchored to all of `parents`. The caller releases it. */
export function branch(parents: readonly Tree[], owner: TreeOwner = BRANCH): Tree {
  const tree = new Tree(owner, undefined, parents[0]!.policy);
  tree.parents = parents;
  tree.origin = parents[0]!.origin;
  for (const parent of parents) {
    parent.retain();
    if (parent.origin !== tree.origin) tree.origin = 0;
    if (parent.seq > tree.seq) tree.seq = parent.seq;
  }
  return tree;
}

/** The owner of a tree that no spout waits for, such as that of a window's result. */
export const NOBODY: TreeOwner = { done(): void {} };

/** Stands in for the tree of a plain value on its way through a grouping. */
export const PLAIN: Tree = /* @__PURE__ */ new Tree(NOBODY, undefined, NO_REPLAY);

/** The spout values behind a tree: a promise only if some are on another thread. */
export function rootValues(tree: Tree): unknown[] | Promise<unknown[]> {
  const tops = tree.tops();
  if (!tops.some((top) => top.owner.roots !== undefined)) return tops.map((top) => top.value);
  const lists = tops.map(async (top) => top.owner.roots?.(top) ?? [top.value]);
  return Promise.all(lists).then((all) => all.flat());
}
