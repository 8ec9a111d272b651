import { decodeValue, encodeValue } from '../../checkpoints/codec.ts';
import { fromPortable, toPortable, toPortableOrText } from '../../runtime/portable.ts';
import type { Tree } from '../../tuple/tree.ts';
import type { Path } from './identity.ts';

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

/** Text that Storm's JSON passes on with no escapes. */
export function toText(value: unknown): string {
  return encodeValue(value).toString('base64url');
}

export function fromText(text: string): unknown {
  return decodeValue(Buffer.from(text, 'base64url'));
}

/** The identities have a part of their own, so that they are quick to write whatever the values. */
export function encodeBatch({ seqs, paths, values, roots }: Batch): string {
  const steps = seqs.map((seq, at) => (at === 0 ? seq : seq - seqs[at - 1]!));
  const parts: unknown[] = [[steps, paths], values.map(toPortable)];
  if (roots) parts.push([[...roots.keys()], [...roots.values()].map(toPortableOrText)]);
  return parts.map(toText).join('.');
}

export function decodeBatch(body: string): Batch {
  type Parts = [[number[], Path[]], unknown[], [number[], unknown[]]?];
  const [[seqs, paths], values, known] = body.split('.').map(fromText) as Parts;
  for (let at = 1; at < seqs.length; at++) seqs[at]! += seqs[at - 1]!;
  for (let at = 0; at < values.length; at++) values[at] = fromPortable(values[at]);
  const roots = known && new Map(known[0].map((seq, at) => [seq, fromPortable(known[1][at])]));
  return { seqs, paths, values, roots };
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

export function fromFields(fields: readonly unknown[]): { label: Label; batch: Batch } {
  const [, sender, origin, sending, floor, stalled, body] = fields;
  return {
    label: { sender, origin, sending, floor, stalled } as Label,
    batch: decodeBatch(body as string),
  };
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
          encodeValue(toPortable(values[at]));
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
