import { fromPortable, toPortableOrText } from '../runtime/portable.ts';
import type { Flow } from '../tuple/flow.ts';
import { rootValues, type Tree } from '../tuple/tree.ts';
import { Arrival, Inbox, type Destination, type InboxOwner } from './inbox.ts';
import type { Address, Batch, LinkMessage } from './messages.ts';
import { Outbox, type OutboxOwner } from './outbox.ts';
import type { Port } from './platform.ts';

export type Signal = Extract<LinkMessage, { type: 'finished' | 'marker' | 'news' }>;

/** What a link needs of its worker's mesh. */
export interface LinkOwner {
  readonly flow: Flow;
  taskDestination(address: Address): Destination;
  streamDestination(component: string, stream: string): Destination;
  watches(link: Link, batch: Batch): boolean;
  intercept(link: Link, arrival: Arrival, index: number, tree: Tree): boolean;
  signal(link: Link, signal: Signal): void;
  /** Messages have come. */
  wake(): void;
  flushSoon(): void;
}

/** Both directions between this worker and one other. It outlives the other's death. */
export class Link implements OutboxOwner {
  readonly peer: number;
  readonly outbox: Outbox;
  /** Messages that carry tuples, acks or the end of input: posted, and fully handled. */
  sent = 0;
  received = 0;
  /** Whether this worker should tell the peer that it is stalled, and whether it has. */
  stalled = false;
  private toldStalled = false;
  peerStalled = false;
  private readonly owner: LinkOwner;
  private readonly streams = new Map<Address, { component: string; stream: string }>();
  private readonly asked = new Map<number, (values: readonly unknown[]) => void>();
  private nextQuestion = 0;
  private answers = false;
  private port: Port | undefined;
  private inbox = this.createInbox();
  private queue: LinkMessage[] = [];
  private cursor = 0;
  private arrival: Arrival | undefined;
  /** Words that must follow every tuple, including those that wait for a retry. */
  private lastWords: Signal[] = [];

  constructor(peer: number, owner: LinkOwner) {
    this.peer = peer;
    this.owner = owner;
    this.outbox = new Outbox(owner.flow, this);
  }

  /** Whether a message waits to be sent or handled. */
  get inTransit(): boolean {
    return (
      this.outbox.unsent + this.outbox.waiting + this.lastWords.length > 0 ||
      this.inbox.hasAcks ||
      this.cursor < this.queue.length ||
      this.arrival !== undefined
    );
  }

  get idle(): boolean {
    return !this.inTransit && this.outbox.idle && this.inbox.open === 0;
  }

  /** From now on, the tuples that have come over this link are retried where they fail. */
  seal(): void {
    for (const tree of this.inbox.restartable.values()) tree.restartable = false;
    this.inbox.restartable.clear();
  }

  attach(port: Port): void {
    this.port = port;
    this.answers = true;
    port.onmessage = ({ data }) => {
      this.queue.push(data);
      this.owner.wake();
    };
  }

  /** The peer has died, and `port` leads to its replacement. */
  replace(port: Port, death: unknown): void {
    // Its last acks, and its word of what it was trying, decide what is sent again and blamed.
    while (this.step());
    this.close();
    this.inbox = this.createInbox();
    this.sent = this.received = 0;
    this.toldStalled = false;
    this.lastWords = [];
    this.attach(port);
    this.outbox.resend(death);
  }

  close(): void {
    if (this.port) this.port.onmessage = null;
    this.port?.close();
    this.port = undefined;
    this.setPeerStalled(false);
    this.expectNoAnswers();
  }

  /** The peer has died. Its last messages may be on their way, but a dead letter cannot wait for it. */
  expectNoAnswers(): void {
    this.answers = false;
    for (const answer of this.asked.values()) answer([undefined]);
    this.asked.clear();
  }

  /** Sends a message behind every tuple so far. */
  send(message: LinkMessage): void {
    this.flush();
    this.post(message);
  }

  sendLast(signal: Signal): void {
    this.lastWords.push(signal);
    if (this.outbox.waiting === 0) this.cleared();
  }

  cleared(): void {
    for (const signal of this.lastWords.splice(0)) this.send(signal);
  }

  wantFlush(now: boolean): void {
    if (now) this.flush();
    else this.owner.flushSoon();
  }

  flush(): void {
    const { outbox, inbox, stalled } = this;
    if (outbox.unsent === 0 && !inbox.hasAcks && stalled === this.toldStalled) return;
    this.toldStalled = stalled;
    outbox.flush((batch) =>
      inbox.take((acks) => this.post({ type: 'packet', batch, ...acks, stalled })),
    );
  }

  /** Handles the next run or message. Returns false if there was none. */
  step(): boolean {
    if (this.arrival) {
      if (this.arrival.next()) return true;
      this.arrival = undefined;
    }
    const message = this.queue[this.cursor];
    if (!message) return false;
    if (++this.cursor * 2 >= this.queue.length) {
      this.queue = this.queue.slice(this.cursor);
      this.cursor = 0;
    }
    this.handle(message);
    return true;
  }

  private post(message: LinkMessage): void {
    this.port?.postMessage(message);
    if (counts(message)) this.sent++;
  }

  private handle(message: LinkMessage): void {
    if (counts(message)) this.received++;
    switch (message.type) {
      case 'packet':
        this.outbox.acked(message);
        this.setPeerStalled(message.stalled);
        this.arrival = message.batch && new Arrival(this.inbox, message.batch);
        return;
      case 'stream':
        return void this.streams.set(message.address, message);
      case 'trying':
        return this.outbox.trying(message.batch, message.index, message.running);
      case 'askRoots':
        return void Promise.resolve(
          rootValues(this.outbox.treeOf(message.batch, message.run)!),
        ).then(this.answering(message.id));
      case 'roots':
        this.asked.get(message.id)?.(message.values.map(fromPortable));
        return void this.asked.delete(message.id);
      default:
        return this.owner.signal(this, message);
    }
  }

  private answering(id: number): (values: unknown[]) => void {
    const { port } = this;
    return (values) => {
      if (port === this.port)
        this.post({ type: 'roots', id, values: values.map(toPortableOrText) });
    };
  }

  private setPeerStalled(stalled: boolean): void {
    this.owner.flow.stalled += Number(stalled) - Number(this.peerStalled);
    this.peerStalled = stalled;
  }

  /** What finishes in an inbox of a peer that has died is acked to no one. */
  private createInbox(): Inbox {
    const owner: InboxOwner = {
      destination: (address) => {
        if (address >= 0) return this.owner.taskDestination(address);
        const { component, stream } = this.streams.get(address)!;
        return this.owner.streamDestination(component, stream);
      },
      watches: (batch) => this.owner.watches(this, batch),
      intercept: (arrival, index, tree) => this.owner.intercept(this, arrival, index, tree),
      wantFlush: () => this.owner.flushSoon(),
      trying: (batch, index, running) => {
        if (inbox === this.inbox) this.send({ type: 'trying', batch, index, running });
      },
      askRoots: (batch, run) =>
        new Promise((resolve) => {
          if (inbox !== this.inbox || !this.answers) return resolve([undefined]);
          const id = this.nextQuestion++;
          this.asked.set(id, resolve);
          this.post({ type: 'askRoots', id, batch, run });
        }),
    };
    const inbox: Inbox = new Inbox(owner);
    return inbox;
  }
}

function counts(message: LinkMessage): boolean {
  return (
    message.type === 'finished' ||
    (message.type === 'packet' && (message.batch !== undefined || message.acks.length > 0))
  );
}
