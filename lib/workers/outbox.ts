import type { Key } from '../key/key.ts';
import { Roster } from '../key/roster.ts';
import { fromPortable } from '../runtime/portable.ts';
import type { Flow } from '../tuple/flow.ts';
import type { Tree } from '../tuple/tree.ts';
import type { Batch, Packet } from './messages.ts';
import { pack, unpack, type PackedValues } from './packing.ts';
import type { RemoteTarget, Sender } from './remote-target.ts';

/** A batch goes out at this many tuples or characters, or else as soon as the sender is idle. */
const MAX_TUPLES = 2048;
const MAX_RUNS = 128;
const MAX_CHARACTERS = 1 << 20;

const ITS_VALUE = Symbol('the key is the value');

/** A batch from its first tuple to its last ack. It holds each of its runs' trees. */
class OpenBatch {
  /** A run's tree gives way to `undefined` at its ack. */
  readonly trees: (Tree | undefined)[] = [];
  /** Where each run starts among the values. */
  readonly starts: number[] = [];
  readonly targets: RemoteTarget[] = [];
  values: unknown[] = [];
  /** Replaces `values` once they are sent: each collection would copy them one by one. */
  packed: PackedValues | undefined = undefined;
  readonly keys: Key[] = [];
  /** By index, for the few tuples that have been blamed for a death before. */
  failures: Map<number, number> | undefined = undefined;
  /** The indexes of the tuples that the receiver has said it is running alone. */
  tried: Set<number> | undefined = undefined;
  characters = 0;
  open = 0;
  /** Some of its targets steer a shuffle by how many of their tuples are unacked. */
  weighed = false;

  end(run: number): number {
    return this.starts[run + 1] ?? this.targets.length;
  }
}

function placesOf(trees: readonly Tree[]): Batch['places'] {
  if (trees.every(({ origin }) => origin === 0)) return undefined;
  const places = new Float64Array(2 * trees.length);
  trees.forEach(({ origin, seq }, run) => {
    places[2 * run] = origin;
    places[2 * run + 1] = seq;
  });
  return places;
}

export interface OutboxOwner {
  /** There is something to send: `now`, or when the thread is idle. */
  wantFlush(now: boolean): void;
  /** No tuple waits for a retry any more. */
  cleared(): void;
}

/**
 * The sending half of a link. It keeps every tuple until its ack, so that those on a worker that
 * dies can be sent again. The open trees that the spouts allow bound it, and no queue has a limit of
 * its own, so a diamond cannot deadlock.
 */
export class Outbox implements Sender {
  readonly retrying = new Set<RemoteTarget>();
  /** Runs that have not been acked. Each counts as one of the flow's jobs. */
  open = 0;
  private readonly flow: Flow;
  private readonly owner: OutboxOwner;
  private readonly sent = new Roster<number, OpenBatch>();
  private current = new OpenBatch();
  private lastTree: Tree | undefined;
  private nextId = 0;
  /** Batches that are filled now hold tuples that were on a worker when it died. */
  private suspect = false;

  constructor(flow: Flow, owner: OutboxOwner) {
    this.flow = flow;
    this.owner = owner;
  }

  /** Tuples that have not been sent yet. */
  get unsent(): number {
    return this.current.values.length;
  }

  /** Tuples that wait for a retry or for `deadLetter`. */
  get waiting(): number {
    let count = 0;
    for (const target of this.retrying) count += target.waiting;
    return count;
  }

  get idle(): boolean {
    return this.sent.size + this.unsent + this.waiting === 0;
  }

  add(target: RemoteTarget, value: unknown, tree: Tree, key: Key, failures: number): void {
    if (failures > 0) return this.addBlamed(target, value, tree, key, failures);
    if (tree !== this.lastTree && this.current.open >= MAX_RUNS) this.owner.wantFlush(true);
    const batch = this.append(target, value, tree, key);
    if (typeof value === 'string') batch.characters += value.length;
    const { length } = batch.values;
    if (length >= MAX_TUPLES || batch.characters >= MAX_CHARACTERS) this.owner.wantFlush(true);
    else if (length === 1) this.owner.wantFlush(false);
  }

  /** The batch to send now, if there is one. `post` throws if it cannot be cloned. */
  flush(post: (batch: Batch | undefined) => void): void {
    const batch = this.current;
    if (batch.values.length === 0) return post(undefined);
    this.current = new OpenBatch();
    this.lastTree = undefined;
    const { trees, targets } = batch;
    const runs = new Int32Array(trees.length);
    for (let run = 0; run < runs.length; run++)
      runs[run] = (batch.end(run) - batch.starts[run]!) * (trees[run]!.canRestart() ? -1 : 1);
    const addresses = new Int32Array(targets.length);
    for (let i = 0; i < targets.length; i++) addresses[i] = targets[i]!.address;
    const id = this.nextId++;
    try {
      const values = pack(batch.values);
      post({
        id,
        runs,
        places: placesOf(trees as Tree[]),
        addresses,
        values,
        suspect: this.suspect,
      });
      batch.packed = values;
      batch.values = [];
      this.sent.set(id, batch);
    } catch (error) {
      this.sift(batch, error);
      this.flush(post);
    }
  }

  treeOf(batch: number, run: number): Tree | undefined {
    return this.sent.get(batch)?.trees[run];
  }

  trying(id: number, index: number, running: boolean): void {
    const batch = this.sent.get(id);
    if (running) (batch!.tried ??= new Set()).add(index);
    else batch?.tried?.delete(index);
  }

  acked({ acks, notes }: Packet): void {
    for (const { batch, run, failure, stamps } of notes) {
      const tree = this.treeOf(batch, run)!;
      if (failure)
        tree.fail({
          ...failure,
          error: fromPortable(failure.error),
          input: fromPortable(failure.input),
        });
      stamps?.forEach((time, clock) => tree.stamp(clock, time));
    }
    for (let i = 0; i < acks.length; i += 3) {
      const batch = this.sent.get(acks[i]!)!;
      const first = acks[i + 1]!;
      for (let run = first; run < first + acks[i + 2]!; run++) this.close(batch, run);
      if (batch.open === 0) this.sent.delete(acks[i]!);
    }
  }

  /** The receiver has died. Sends all that it had not acked to its replacement, each in its own run. */
  resend(death: unknown): void {
    const batches = [...this.sent.values(), this.current];
    this.sent.clear();
    this.current = new OpenBatch();
    this.suspect = true;
    for (const batch of batches) {
      this.unroll(batch, (target, value, tree, key, index) => {
        const failures = batch.failures?.get(index) ?? 0;
        this.lastTree = undefined;
        if (batch.tried?.has(index)) target.fail(fromPortable(value), tree, key, failures, death);
        else if (failures > 0) this.add(target, value, tree, key, failures);
        else target.push(fromPortable(value), tree, key);
      });
    }
    this.owner.wantFlush(true);
    this.suspect = false;
  }

  retried(): void {
    if (this.waiting === 0) this.owner.cleared();
  }

  private append(target: RemoteTarget, value: unknown, tree: Tree, key: Key): OpenBatch {
    const batch = this.current;
    if (tree !== this.lastTree) {
      this.lastTree = tree;
      tree.retain();
      batch.trees.push(tree);
      batch.starts.push(batch.values.length);
      batch.open++;
      this.open++;
      this.flow.jobs++;
    }
    batch.targets.push(target);
    batch.values.push(value);
    batch.keys.push(key === value ? ITS_VALUE : key);
    if (target.allowance !== Infinity) {
      target.unacked++;
      batch.weighed = true;
    }
    return batch;
  }

  /** The retry of a tuple that was alone on a worker when it died travels, and runs, alone again. */
  private addBlamed(
    target: RemoteTarget,
    value: unknown,
    tree: Tree,
    key: Key,
    failures: number,
  ): void {
    const { suspect } = this;
    this.owner.wantFlush(true);
    this.suspect = true;
    const batch = this.append(target, value, tree, key);
    (batch.failures ??= new Map()).set(batch.values.length - 1, failures);
    this.owner.wantFlush(true);
    this.suspect = suspect;
  }

  /** Takes the values that cannot be cloned, such as proxies, out of a batch. */
  private sift(batch: OpenBatch, error: unknown): void {
    let refused = false;
    this.unroll(batch, (target, value, tree, key) => {
      try {
        structuredClone(value);
        this.append(target, value, tree, key);
      } catch (cause) {
        refused = true;
        target.refuse(value, tree, key, cause);
      }
    });
    if (!refused) throw error;
  }

  /** Visits the unacked tuples of a batch that is given up. */
  private unroll(
    batch: OpenBatch,
    visit: (target: RemoteTarget, value: unknown, tree: Tree, key: Key, index: number) => void,
  ): void {
    const values = unpack(batch.packed ?? batch.values);
    const keys = batch.keys.map((key, i) => (key === ITS_VALUE ? (values[i] as Key) : key));
    this.flow.enter();
    batch.trees.forEach((tree, run) => {
      if (!tree) return;
      for (let i = batch.starts[run]!; i < batch.end(run); i++)
        visit(batch.targets[i]!, values[i], tree, keys[i], i);
      this.close(batch, run);
    });
    this.flow.leave();
  }

  private close(batch: OpenBatch, run: number): void {
    const tree = batch.trees[run]!;
    batch.trees[run] = undefined;
    batch.open--;
    this.open--;
    this.flow.jobs--;
    if (batch.weighed) {
      for (let i = batch.starts[run]!; i < batch.end(run); i++) {
        const target = batch.targets[i]!;
        if (target.allowance !== Infinity) target.unacked--;
      }
    }
    tree.release();
  }
}
