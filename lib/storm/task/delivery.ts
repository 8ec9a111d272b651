import { hashKey } from '../../key/hash.ts';
import type { Policy } from '../../tuple/policy.ts';
import { Tree, type TreeOwner } from '../../tuple/tree.ts';
import { childPath, hashContent, NO_PATH, type Path } from './identity.ts';
import type { Entry, Output } from './ledger.ts';
import {
  decodeBatch,
  encodeBatch,
  Lane,
  MAX_BATCH,
  part,
  pick,
  type Label,
  type Port,
  type Refuse,
} from './parcel.ts';
import type { Note } from './stamps.ts';

/** The part of one value's tree that lies in this task. Its `value` is the spout's. */
export class Leaf extends Tree {
  /** Its place among the values of its delivery that were applied. */
  readonly index: number;
  readonly path: Path;
  emitted = 0;
  /** How many of its outputs have had each hash, where they are told apart by content. */
  private alike: Map<number, number> | undefined = undefined;

  constructor(
    delivery: Delivery,
    root: unknown,
    policy: Policy,
    index: number,
    seq: number,
    path: Path,
  ) {
    super(delivery, root, policy);
    this.index = index;
    this.origin = delivery.origin;
    this.seq = seq;
    this.path = path;
  }

  nextPath(): Path {
    return childPath(this.path, this.emitted++);
  }

  /** A path that does not depend on the order in which the outputs come. */
  pathByContent({ stream }: Port, value: unknown): Path {
    const hash = hashKey(stream) ^ hashContent(value);
    const count = (this.alike ??= new Map<number, number>()).get(hash) ?? 0;
    this.alike.set(hash, count + 1);
    return childPath(childPath(this.path, hash), count);
  }
}

/**
 * The input under whose number an output of several travels: one that a replay can recognise, and
 * the latest such, since the output's event times count as soon as that tree and all before are done.
 */
export function bearerOf(leaves: readonly Leaf[]): Leaf {
  const known = leaves.filter(({ path }) => path !== NO_PATH);
  return (known.length > 0 ? known : leaves).reduce((a, b) => (b.seq > a.seq ? b : a));
}

export function ofOneOrigin(leaves: readonly Leaf[]): boolean {
  return new Set(leaves.map(({ owner }) => (owner as Delivery).label.origin)).size === 1;
}

/** One Storm tuple in a bolt, from its arrival to its ack, with what is emitted for its values. */
export class Delivery implements TreeOwner {
  /** Storm's id. */
  readonly id: string;
  readonly label: Label;
  /** The label's origin, as trees know it. */
  readonly origin: number;
  /** Its record in the ledger, if the task keeps state. */
  entry: Entry | undefined;
  /** Its open leaves, and whatever else its ack waits for. */
  open = 0;
  /** The other deliveries that its unsent outputs descend from. */
  readonly partners = new Set<Delivery>();
  readonly notes: Note[] = [];
  /** Called once all its outputs are in its entry. */
  readonly followers: (() => void)[] = [];
  private readonly changed: (delivery: Delivery) => void;
  /** By port. */
  private current: (Lane<Leaf> | undefined)[] = [];
  private lanes: Lane<Leaf>[] = [];
  private repeated: Output[] = [];

  /** `changed` is called when it has something to send, or has finished. */
  constructor(id: string, label: Label, changed: (delivery: Delivery) => void) {
    this.id = id;
    this.label = label;
    this.origin = hashKey(label.origin) || 1;
    this.changed = changed;
  }

  add(port: Port, value: unknown, leaf: Leaf, path: Path): void {
    let lane = this.current[port.index];
    if (lane === undefined || lane.size >= MAX_BATCH) {
      this.lanes.push((this.current[port.index] = lane = new Lane(port)));
      this.changed(this);
    }
    lane.add(leaf.seq, path, value, leaf);
  }

  /** Sends again what was emitted for values that came before, since that may be what was lost. */
  repeat({ outputs }: Entry, inputs: ReadonlySet<number>): void {
    for (const output of outputs) {
      const wanted = [...output.causes.keys()].filter((at) => inputs.has(output.causes[at]!));
      if (wanted.length === 0) continue;
      const body = encodeBatch(part(decodeBatch(output.body), wanted));
      this.repeated.push({ ...output, body, causes: pick(output.causes, wanted) });
    }
    this.changed(this);
  }

  /** What is to be sent since the last call. The entry keeps what is new. */
  takeOutputs(withRoots: boolean, refuse: Refuse): Output[] {
    const { lanes, repeated } = this;
    this.current = [];
    this.lanes = [];
    this.repeated = [];
    const outputs = lanes.map((lane): Output => {
      const { parcel, trees } = lane.seal(withRoots, refuse);
      return { ...parcel, causes: this.entry ? trees.map(({ index }) => index) : [] };
    });
    this.entry?.outputs.push(...outputs);
    return [...repeated, ...outputs];
  }

  release(): void {
    if (--this.open === 0) this.changed(this);
  }

  done(leaf: Tree): void {
    if (leaf.stamps) this.note(leaf.seq, leaf.stamps);
    this.release();
  }

  roots(leaf: Tree): Promise<readonly unknown[]> {
    return Promise.resolve([leaf.value]);
  }

  /** A time that is put on a later tree counts later, which is safe. So most notes can be joined. */
  private note(seq: number, stamps: Map<string, number>): void {
    const last = this.notes.at(-1);
    const [[clock, time]] = stamps as unknown as [[string, number]];
    // A window behind another reads each result's own stamps, of which it has two.
    if (stamps.size === 1 && last?.stamps.size === 1 && last.stamps.has(clock)) {
      last.seq = Math.max(last.seq, seq);
      last.stamps.set(clock, Math.max(last.stamps.get(clock)!, time));
    } else {
      this.notes.push({ sender: this.label.sender, origin: this.label.origin, seq, stamps });
    }
  }
}
