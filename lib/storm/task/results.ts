import type { Policy } from '../../tuple/policy.ts';
import { BRANCH, Tree, type TreeOwner } from '../../tuple/tree.ts';
import { lastingOrigin, Origin, passingOrigin, ROOT } from './identity.ts';
import type { Journal } from './journal.ts';
import { Outbox, type Shipment } from './outbox.ts';
import { decodeBatch, type Parcel, type Port } from './parcel.ts';
import type { Pulse } from './signals.ts';
import type { Site, SiteSetup } from './site.ts';

const LIMIT = 100_000;

/**
 * A bolt's outputs that no one input would bring back if they were lost: a window's result, or the
 * answer to a tick. They are numbered as a spout's values are, and stored with the state that they
 * came from. A bolt hears of no acks, so they go out anchored to a pulse, and a later one tells.
 */
export class Results implements TreeOwner {
  private readonly setup: SiteSetup;
  private readonly site: Site;
  private readonly policy: Policy;
  private readonly outbox: Outbox;
  private readonly changed: () => void;
  private origin: Origin;
  private journal: Journal | undefined;
  /** The number after each stored group of parcels, which is also its key. */
  private stored: number[] = [];
  private sent: { readonly shipment: Shipment; readonly pulse: Pulse }[] = [];
  private restoredUpTo = 0;

  /** `changed` is called when there is something to seal, or one has been confirmed. */
  constructor(setup: SiteSetup, site: Site, changed: () => void) {
    this.setup = setup;
    this.site = site;
    this.changed = changed;
    this.policy = site.worker.policyOf(site.component);
    this.origin = new Origin(passingOrigin(site.name, site.epoch));
    this.outbox = new Outbox({
      sender: site.name,
      epoch: site.epoch,
      limit: LIMIT,
      timeout: setup.timeout,
      refuse: site.refuse,
    });
  }

  /** The number of the next result. */
  get next(): number {
    return this.origin.next;
  }

  get confirmed(): boolean {
    return this.origin.roots.size === 0;
  }

  /** Results of an earlier process are on their way, and the task's windows do not know of them. */
  get recovering(): boolean {
    return this.origin.floor < this.restoredUpTo;
  }

  restore(journal: Journal): void {
    this.journal = journal;
    const origin = (this.origin = new Origin(lastingOrigin(this.site.name)));
    const groups = (journal.take('results') as [number, Parcel[]][]).sort(([a], [b]) => a - b);
    this.stored = groups.map(([next]) => next);
    const opened: (readonly [number, Tree])[] = [];
    const revive = (parcel: Parcel): Shipment => {
      const { seqs, values } = decodeBatch(parcel.body);
      const trees = values.map((value) => new Tree(this, value, this.policy));
      trees.forEach((tree, at) => opened.push([seqs[at]!, tree]));
      return { origin, parcel, trees, sending: undefined, sentAt: 0 };
    };
    this.outbox.queue(groups.flatMap(([, parcels]) => parcels.map(revive)));
    for (const [seq, tree] of opened.sort(([a], [b]) => a - b)) origin.open(tree, seq);
    this.restoredUpTo = origin.next = (journal.take('next')[0]?.[1] as number | undefined) ?? 0;
  }

  /** `parents` stay open until the value is confirmed, and get its stamps. */
  add(port: Port, value: unknown, parents: readonly Tree[]): void {
    const tree = new Tree(this, value, this.policy);
    if (parents.length > 0) tree.parents = parents;
    for (const parent of parents) parent.retain();
    this.outbox.add(port, this.origin, this.origin.open(tree).seq, ROOT, value, tree);
    tree.release();
    this.changed();
  }

  done(tree: Tree): void {
    this.origin.roots.delete(tree);
    if (tree.parents) BRANCH.done(tree);
  }

  /** Puts the new ones in the journal. Call the result once that is committed. */
  seal(): () => void {
    const { journal, origin, stored } = this;
    const shipments = this.outbox.seal();
    if (journal && shipments.length > 0) {
      journal.put(
        'results',
        origin.next,
        shipments.map(({ parcel }) => parcel),
      );
      journal.put('next', 0, origin.next);
      stored.push(origin.next);
    }
    while (stored.length > 0 && stored[0]! <= origin.floor)
      journal!.put('results', stored.shift()!, undefined);
    return () => this.outbox.queue(shipments);
  }

  /** Learns from a pulse what became of those before it, and sends what waits, anchored to it. */
  ride(pulse: Pulse, anchor: string): void {
    const { outbox, site, setup } = this;
    const [lost, arrived]: [Shipment[], Shipment[]] = [[], []];
    this.sent = this.sent.filter(({ shipment, pulse: { sender, generation, number } }) => {
      if (sender !== pulse.sender) return true;
      if (generation !== pulse.generation) lost.push(shipment);
      else if (number < pulse.settled) arrived.push(shipment);
      else return true;
      return false;
    });
    outbox.resend(lost);
    const confirm = (): void => {
      for (const shipment of arrived) outbox.confirm(shipment);
      this.changed();
    };
    if (arrived.length > 0) site.afterStamps(() => [this.origin], confirm);
    outbox.send(true, (shipment, fields) => {
      this.sent.push({ shipment, pulse });
      setup.parent.emit(fields, [anchor], shipment.parcel.stream);
    });
  }
}
