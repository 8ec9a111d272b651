import { NO_KEY, type Key } from '../key/key.ts';
import { Roster } from '../key/roster.ts';
import { fromPortable, toPortableOrText } from '../runtime/portable.ts';
import type { Sink } from '../tuple/sink.ts';
import { NO_REPLAY } from '../tuple/policy.ts';
import { Tree, type TreeOwner } from '../tuple/tree.ts';
import type { Address, Batch, Note, Packet } from './messages.ts';
import { unpack } from './packing.ts';

/** Where the tuples of one address go on this worker. */
export interface Destination {
  readonly sink: Sink<unknown>;
  /** Keys are read again on this side, which costs less than sending them. */
  readonly keyOf: ((value: unknown) => Key) | undefined;
}

export interface InboxOwner {
  destination(address: Address): Destination;
  /** Returns true if it takes the tuple over, to deliver it later. */
  intercept(arrival: Arrival, index: number, tree: Tree): boolean;
  /** Whether `intercept` wants to see this batch's tuples. */
  watches(batch: Batch): boolean;
  wantFlush(): void;
  /** Tells the sender that a tuple has begun, or ceased, to run alone. */
  trying(batch: number, index: number, running: boolean): void;
  askRoots(batch: number, run: number): Promise<readonly unknown[]>;
}

/** A received batch, which owns the trees of its runs. */
export class Arrival implements TreeOwner {
  readonly batch: Batch;
  readonly values: readonly unknown[];
  private readonly inbox: Inbox;
  private run = 0;
  private index = 0;

  constructor(inbox: Inbox, batch: Batch) {
    this.inbox = inbox;
    this.batch = batch;
    this.values = unpack(batch.values);
  }

  /** Delivers the next run. Returns false if there was none. */
  next(): boolean {
    const { batch, inbox } = this;
    const length = batch.runs[this.run];
    if (length === undefined) return false;
    // The policy is each task's own, so the tree's is never read.
    const tree = new Tree(this, undefined, NO_REPLAY);
    if (batch.places) {
      tree.origin = batch.places[2 * this.run]!;
      tree.seq = batch.places[2 * this.run + 1]!;
    }
    tree.receipt = this.run++;
    tree.restartable = length < 0;
    if (tree.restartable) inbox.restartable.set(tree, tree);
    inbox.open++;
    const watched = inbox.owner.watches(batch);
    for (const end = this.index + Math.abs(length); this.index < end; this.index++) {
      if (!watched || !inbox.owner.intercept(this, this.index, tree))
        this.deliver(this.index, tree);
    }
    tree.release();
    return true;
  }

  deliver(index: number, tree: Tree): void {
    const { sink, keyOf } = this.inbox.owner.destination(this.batch.addresses[index]!);
    const value = fromPortable(this.values[index]);
    sink.push(value, tree, keyOf === undefined ? NO_KEY : keyOf(value));
  }

  announce(index: number, running: boolean): void {
    this.inbox.owner.trying(this.batch.id, index, running);
  }

  done(tree: Tree): void {
    this.inbox.ack(this.batch.id, tree);
  }

  roots(tree: Tree): Promise<readonly unknown[]> {
    return this.inbox.owner.askRoots(this.batch.id, tree.receipt as number);
  }
}

/** The receiving half of a link: it counts the runs that are open here, and gathers their acks. */
export class Inbox {
  readonly owner: InboxOwner;
  open = 0;
  /** The open runs in which a failure goes back to the root. */
  readonly restartable = new Roster<Tree, Tree>();
  private acks: number[] = [];
  private notes: Note[] = [];

  constructor(owner: InboxOwner) {
    this.owner = owner;
  }

  get hasAcks(): boolean {
    return this.acks.length > 0;
  }

  ack(batch: number, tree: Tree): void {
    const { receipt, failure, stamps } = tree;
    const { acks } = this;
    const run = receipt as number;
    const last = acks.length - 3;
    if (tree.restartable) this.restartable.delete(tree);
    this.open--;
    if (failure || stamps) {
      const portable = failure && {
        ...failure,
        error: toPortableOrText(failure.error),
        input: toPortableOrText(failure.input),
      };
      this.notes.push({ batch, run, failure: portable, stamps });
    }
    if (last >= 0 && acks[last] === batch && acks[last + 1]! + acks[last + 2]! === run)
      acks[last + 2]!++;
    else if (acks.push(batch, run, 1) === 3) this.owner.wantFlush();
  }

  /** Hands the acks to `send`, and forgets them unless it throws. */
  take(send: (acks: Pick<Packet, 'acks' | 'notes'>) => void): void {
    send({ acks: this.acks, notes: this.notes });
    this.acks = [];
    this.notes = [];
  }
}
