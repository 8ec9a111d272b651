import { hashKey, mix } from '../../key/hash.ts';
import { toKey } from '../../key/key.ts';
import { Roster } from '../../key/roster.ts';
import type { Tree } from '../../tuple/tree.ts';

/**
 * A value is known by its origin, its root's number there, and its path: which emit of its parent
 * it was, and so on up to the root. None of the three depends on routing or batching.
 */
export type Path = number | string;

export const ROOT: Path = 1;
/** The path of a value with several parents, which a replay would put together differently. */
export const NO_PATH: Path = 0;

/** The path of a value's emit number `index`. No two lists of indexes give the same path. */
export function childPath(path: Path, index: number): Path {
  if (path === NO_PATH) return NO_PATH;
  if (typeof path === 'number') {
    // Appends the index in Elias's gamma code, which delimits itself.
    const half = 1 << (31 - Math.clz32(index + 1));
    const longer = path * 2 * half * half + index + 1;
    if (longer <= Number.MAX_SAFE_INTEGER) return longer;
  }
  return `${path}.${index}`;
}

/** A hash of a value's content, or 0 for one that holds what keys cannot, such as a Map. */
export function hashContent(value: unknown): number {
  try {
    return hashKey(toKey(value));
  } catch {
    return 0;
  }
}

export function hashIdentity(seq: number, path: Path): number {
  return mix(mix(seq) + (typeof path === 'number' ? path : hashKey(path)));
}

/** The name of an origin that ends with its process, such as a source that cannot rewind. */
export function passingOrigin(sender: string, epoch: string, partition = ''): string {
  return JSON.stringify([sender, partition, epoch]);
}

/** The name of an origin whose numbers mean the same after a restart. */
export function lastingOrigin(sender: string, partition = ''): string {
  return JSON.stringify([sender, partition]);
}

/** Whether `origin` is the same as `other`, but for the process that it belongs to. */
export function succeeds(origin: string, other: string): boolean {
  const [ours, theirs] = [origin, other].map((name) => JSON.parse(name) as string[]);
  return ours![0] === theirs![0] && theirs!.length === 3 && ours![2] !== theirs![2];
}

/** An open tree that starts in this task. */
export interface Root {
  readonly origin: Origin;
  readonly seq: number;
  emitted: number;
}

/** A sequence of roots with rising numbers: a spout task, a partition, or a bolt's own results. */
export class Origin {
  readonly name: string;
  /** The number after the last one opened. */
  next: number;
  readonly roots = new Roster<Tree, Root>();

  constructor(name: string, next = 0) {
    this.name = name;
    this.next = next;
  }

  /** Every tree with a lower number is done, in every task. */
  get floor(): number {
    for (const { seq } of this.roots.values()) return seq;
    return this.next;
  }

  open(tree: Tree, seq = this.next): Root {
    this.next = seq + 1;
    const root = { origin: this, seq, emitted: 0 };
    this.roots.set(tree, root);
    return root;
  }
}
