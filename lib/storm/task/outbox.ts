import type { Tree } from '../../tuple/tree.ts';
import type { Origin, Path } from './identity.ts';
import {
  decodeBatch,
  encodeBatch,
  Lane,
  part,
  toFields,
  type Parcel,
  type Port,
  type Refuse,
} from './parcel.ts';

/** A parcel that is sent until it is confirmed. It has one hold on each value's tree. */
export interface Shipment {
  readonly origin: Origin;
  readonly parcel: Parcel;
  readonly trees: readonly Tree[];
  /** That of the first time it is sent. Absent once it may have been. */
  sending: string | undefined;
  sentAt: number;
}

export interface OutboxOptions {
  readonly sender: string;
  /** Unique to this process. */
  readonly epoch: string;
  /** The most values that may be on their way. */
  readonly limit: number;
  /** The milliseconds after which Storm gives a tuple up. */
  readonly timeout: number;
  readonly refuse: Refuse;
}

const FIRST_WINDOW = 8;
/** With several batches to a window, each stage has one to work on. */
const BATCHES_PER_WINDOW = 4;
const MAX_SHIPMENT = 2000;

/**
 * The values whose trees begin in this task, from their emit until Storm has acked them.
 *
 * Storm's timeout counts queueing, and a batch is acked only as a whole. So the number of values on
 * their way starts small, doubles while acks are prompt, and shrinks as they near the timeout: a
 * slow bolt gets few at a time, and nothing is replayed for being slow.
 */
export class Outbox {
  private readonly options: OutboxOptions;
  private readonly lanes = new Map<Origin, (Lane | undefined)[]>();
  private readonly shipmentSize: number;
  private filling: [Origin, Lane, string][] = [];
  private waiting: Shipment[] = [];
  private window: number;
  private inFlight = 0;
  private resends = 0;
  private rewinds = 0;

  constructor(options: OutboxOptions) {
    this.options = options;
    this.window = Math.min(FIRST_WINDOW, options.limit);
    this.shipmentSize = Math.min(MAX_SHIPMENT, Math.ceil(options.limit / BATCHES_PER_WINDOW));
  }

  /** Whether more waits to be sent than the window has room for. */
  get congested(): boolean {
    return this.waiting.length > 0;
  }

  add(port: Port, origin: Origin, seq: number, path: Path, value: unknown, tree: Tree): void {
    let lanes = this.lanes.get(origin);
    if (!lanes) this.lanes.set(origin, (lanes = []));
    let lane = lanes[port.index];
    if (!lane || lane.size >= this.shipmentSize) {
      lanes[port.index] = lane = new Lane(port);
      this.filling.push([origin, lane, `${this.options.epoch}/${this.rewinds}`]);
    }
    tree.retain();
    lane.add(seq, path, value, tree);
  }

  /** An origin's numbers have gone back, so what follows may repeat what has been added. */
  rewind(): void {
    this.rewinds++;
    this.lanes.clear();
  }

  /** Makes shipments of all that has been added. They go out once they are given to `queue`. */
  seal(): Shipment[] {
    const lanes = this.filling;
    if (lanes.length === 0) return [];
    this.filling = [];
    this.lanes.clear();
    const refuse: Refuse = (port, value, tree, error) => {
      this.options.refuse(port, value, tree, error);
      tree.release();
    };
    return lanes.map(([origin, lane, sending]) => ({
      origin,
      ...lane.seal(false, refuse),
      sending,
      sentAt: 0,
    }));
  }

  queue(shipments: readonly Shipment[]): void {
    for (const shipment of shipments) this.waiting.push(shipment);
  }

  /** Sends what the window has room for. Each is to come back to `confirm` or `resend`. */
  send(stalled: boolean, emit: (shipment: Shipment, fields: unknown[]) => void): void {
    const { sender, epoch, limit } = this.options;
    while (this.waiting.length > 0 && (this.inFlight < this.window || this.window >= limit)) {
      const shipment = this.waiting.shift()!;
      if (shipment.trees.length > Math.ceil(this.window / BATCHES_PER_WINDOW)) {
        this.waiting.unshift(...halves(shipment));
        continue;
      }
      const { origin, parcel, trees, sending = `${epoch}#${this.resends++}` } = shipment;
      shipment.sending = undefined;
      shipment.sentAt = Date.now();
      this.inFlight += trees.length;
      const label = {
        sender,
        origin: origin.name,
        sending,
        floor: origin.floor,
        stalled: stalled || this.congested,
      };
      emit(shipment, toFields(parcel, label));
    }
  }

  confirm({ trees, sentAt }: Shipment): void {
    const { timeout, limit } = this.options;
    const took = Date.now() - sentAt;
    // A window that is not in use has shown nothing of what the bolts can take.
    if (took < timeout / 16 && 2 * this.inFlight + trees.length >= this.window) {
      this.window = Math.min(limit, this.window + trees.length);
    } else if (took > timeout / 4) {
      this.window = Math.max(1, this.window - trees.length / 2);
    }
    this.inFlight -= trees.length;
    for (const tree of trees) tree.release();
  }

  /** Puts shipments that may be lost in front of the rest, in the order given. */
  resend(shipments: readonly Shipment[]): void {
    if (shipments.length === 0) return;
    for (const { trees } of shipments) this.inFlight -= trees.length;
    this.window = Math.max(1, this.window / 2);
    this.waiting = [...shipments, ...this.waiting];
  }
}

function halves(shipment: Shipment): Shipment[] {
  const batch = decodeBatch(shipment.parcel.body);
  const indexes = [...shipment.trees.keys()];
  const middle = indexes.length >> 1;
  return [indexes.slice(0, middle), indexes.slice(middle)].map((half) => ({
    ...shipment,
    parcel: { ...shipment.parcel, body: encodeBatch(part(batch, half)) },
    trees: half.map((at) => shipment.trees[at]!),
  }));
}
