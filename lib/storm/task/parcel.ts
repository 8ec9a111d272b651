import { fromPortable, toPortableOrText } from '../../runtime/portable.ts';
import type { Tree } from '../../tuple/tree.ts';
import type { Path } from './identity.ts';
import { decodeIds, decodeValues, encodeIds, encodeValues, fromText, toText } from './text.ts';

/** The most values that one Storm tuple carries. */
export const MAX_BATCH = 16_384;

/** One task at the far end of one edge. */
export interface Port {
  /** Its place among the sender's ports. */
  readonly index: number;
  readonly stream: string;
  readonly route: number;
}

/** What holds for all the values of a batch. It passes unchanged from a batch to its outputs. */
export interface Label {
  /** The task in which their trees began. */
  readonly sender: string;
  readonly origin: string;
  /** Differs each time that the sender sends the same values. */
  readonly sending: string;
  /** The origin's floor when they were sent. */
  readonly floor: number;
  /** The sender can do nothing until open trees finish, so a `batch` should not wait for more. */
  readonly stalled: boolean;
}

/** Values with their identities, in columns. */
export interface Batch {
  readonly seqs: readonly number[];
  readonly paths: readonly Path[];
  readonly values: readonly unknown[];
  /** For dead letters: the spout's value by number. Absent where each value is its own root. */
  readonly roots?: ReadonlyMap<number, unknown> | undefined;
}

/** A batch for one task, as text. */
export interface Parcel {
  readonly stream: string;
  readonly route: number;
  readonly body: string;
}

export function encodeBatch({ seqs, paths, values, roots }: Batch): string {
  const known = roots && toText([[...roots.keys()], [...roots.values()].map(toPortableOrText)]);
  return `${encodeIds(seqs, paths)}.${encodeValues(values)}.${known ?? ''}`;
}

export function decodeBatch(body: string): Batch {
  const [ids, values, known] = body.split('.') as [string, string, string];
  const [seqs, paths] = decodeIds(ids);
  if (known === '') return { seqs, paths, values: decodeValues(values) };
  const [numbers, portable] = fromText(known) as [number[], unknown[]];
  const roots = new Map(numbers.map((seq, at) => [seq, fromPortable(portable[at])]));
  return { seqs, paths, values: decodeValues(values), roots };
}

export function pick<T>(items: readonly T[], indexes: readonly number[]): T[] {
  return indexes.map((index) => items[index]!);
}

export function part({ seqs, paths, values, roots }: Batch, indexes: readonly number[]): Batch {
  return {
    seqs: pick(seqs, indexes),
    paths: pick(paths, indexes),
    values: pick(values, indexes),
    roots,
  };
}

export function toFields({ route, body }: Parcel, label: Label): unknown[] {
  return [route, label.sender, label.origin, label.sending, label.floor, label.stalled, body];
}

export function labelOf(fields: readonly unknown[]): Label {
  const [, sender, origin, sending, floor, stalled] = fields;
  return { sender, origin, sending, floor, stalled } as Label;
}

export function fromFields(fields: readonly unknown[]): { label: Label; batch: Batch } {
  return { label: labelOf(fields), batch: decodeBatch(fields.at(-1) as string) };
}

/** Takes a value that cannot leave the process. */
export type Refuse = (port: Port, value: unknown, tree: Tree, error: unknown) => void;

/** The values that are gathering for one task. */
export class Lane<T extends Tree = Tree> {
  readonly port: Port;
  private readonly seqs: number[] = [];
  private readonly paths: Path[] = [];
  private readonly values: unknown[] = [];
  private readonly trees: T[] = [];

  constructor(port: Port) {
    this.port = port;
  }

  get size(): number {
    return this.values.length;
  }

  add(seq: number, path: Path, value: unknown, tree: T): void {
    this.seqs.push(seq);
    this.paths.push(path);
    this.values.push(value);
    this.trees.push(tree);
  }

  /** Gives the values that can be sent, with the tree of each, and has `refuse` take the rest. */
  seal(withRoots: boolean, refuse: Refuse): { parcel: Parcel; trees: T[] } {
    const { port, seqs, paths, values, trees } = this;
    const { stream, route } = port;
    const roots = withRoots ? new Map(trees.map((tree, at) => [seqs[at]!, tree.value])) : undefined;
    const batch = { seqs, paths, values, roots };
    try {
      return { parcel: { stream, route, body: encodeBatch(batch) }, trees };
    } catch {
      const sendable = [...values.keys()].filter((at) => {
        try {
          encodeValues([values[at]]);
          return true;
        } catch (error) {
          refuse(port, values[at], trees[at]!, error);
          return false;
        }
      });
      const body = encodeBatch(part(batch, sendable));
      return { parcel: { stream, route, body }, trees: pick(trees, sendable) };
    }
  }
}
