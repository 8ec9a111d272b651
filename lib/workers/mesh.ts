import { AsyncSubject, concatMap, type Observable } from 'rxjs';
import type { Edge } from '../graph/graph.ts';
import { findComponent } from '../graph/plan.ts';
import { keyReader, type Target } from '../grouping/router.ts';
import { NO_KEY } from '../key/key.ts';
import type { BoltTask, Entry } from '../runtime/bolt-task.ts';
import { CALLER, type Entrant, type Network } from '../runtime/network.ts';
import { fromPortable } from '../runtime/portable.ts';
import { saveKey, type SavedTuple } from '../runtime/snapshot.ts';
import type { Worker } from '../runtime/worker.ts';
import { Pacer } from '../spout/pacer.ts';
import type { Flow } from '../tuple/flow.ts';
import type { Scope } from '../tuple/scope.ts';
import { fanOut, type Sink } from '../tuple/sink.ts';
import type { Tree } from '../tuple/tree.ts';
import { Gates } from './gates.ts';
import type { Arrival, Destination } from './inbox.ts';
import { Link, type LinkOwner, type Signal } from './link.ts';
import { edgeOf, taskAddress, taskOf, type Address, type Batch } from './messages.ts';
import type { Port, Soon } from './platform.ts';
import { Probation } from './probation.ts';
import { RemoteTarget } from './remote-target.ts';
import { RootLabels } from './root-labels.ts';

/** Inside long synchronous work, what waits to be sent goes out after this many milliseconds. */
const LONGEST_LINGER = 1;

/** A checkpoint that this worker has joined: Chandy and Lamport's, with unfinished tuples as its messages. */
interface Recording {
  readonly id: number;
  /** The links whose marker has not come. What they bring was sent before the cut. */
  readonly open: Set<Link>;
  readonly tuples: SavedTuple[];
  readonly blocked: boolean;
  readonly result: AsyncSubject<SavedTuple[] | undefined>;
}

/** One worker's links to all the others. */
export class Mesh implements Network, LinkOwner {
  readonly flow: Flow;
  readonly links = new Map<number, Link>();
  readonly gates: Gates;
  woken = false;
  /** Changes with each rebalance or replacement, which makes earlier word of the end of input void. */
  epoch = 0;
  /** Takes this worker's own part of a checkpoint. */
  onCut: () => void = () => {};
  onPulse: (now: number) => void = () => {};
  private readonly worker: Worker;
  private readonly soon: Soon;
  private readonly pacer: Pacer;
  private readonly probation: Probation;
  /** By edge, then by task index. */
  private destinations: (Destination | undefined)[][] = [];
  private readonly streamSinks = new Map<string, Sink<unknown>>();
  private recording: Recording | undefined;
  private labels: RootLabels | undefined;
  private opened = false;
  private flushPending = false;
  private flushedAt = 0;

  constructor(worker: Worker, soon: Soon) {
    const { flow } = worker;
    this.worker = worker;
    this.flow = flow;
    this.soon = soon;
    this.pacer = new Pacer(flow.lifetime, () => this.wake(), false);
    this.probation = new Probation(worker, () => this.working());
    this.gates = new Gates(worker, this.probation);
    flow.forward = (topic, message) =>
      this.links.forEach((link) => link.send({ type: 'news', topic, message }));
    flow.lifetime.add(() => this.links.forEach((link) => link.close()));
  }

  /** Links to a peer. One that is not there yet has no `port`; one that had died has a `death`. */
  connect(peer: number, port: Port | undefined, death?: unknown): void {
    const known = this.links.get(peer);
    const link = known ?? new Link(peer, this);
    this.links.set(peer, link);
    if (!port) return;
    if (!known) return link.attach(port);
    this.flow.turn(() => link.replace(port, death));
  }

  disconnect(peer: number): void {
    this.links.get(peer)?.close();
    this.links.delete(peer);
    this.flow.turn(() => this.worker.ending.start());
  }

  /** Tells the others when a spout here waits for trees, which their batches may be holding. */
  shareStalls(): void {
    this.flow.whenQuiet.add(this.noticeStall);
  }

  /** This worker was started after a death. */
  succeed(): void {
    if (this.worker.checkpointed) this.labels = new RootLabels();
    else this.gates.guardSpouts();
  }

  /** The tasks here have changed. */
  forgetDestinations(): void {
    this.destinations = [];
  }

  peers(): readonly number[] {
    return [...this.links.keys()];
  }

  target(peer: number, edge: Edge, taskIndex: number, scope: Scope): Target<unknown> {
    const { components } = this.worker.graph;
    const { tasks } = findComponent(components, edge.to);
    const { maxPending = 1000 } = findComponent(components, edge.from).config;
    // Tuples on their way are no sign of a slow task until it has more than its share of them.
    const allowance = edge.grouping.anyTask
      ? Math.max(8, Math.min(maxPending, 1e6) / tasks)
      : Infinity;
    return new RemoteTarget(
      this.links.get(peer)!.outbox,
      taskAddress(edge.index, taskIndex),
      scope,
      edge.from,
      allowance,
    );
  }

  local(entry: Entry): Target<unknown> {
    return this.gates.local(entry);
  }

  admit(entrant: Entrant, deliver: () => void): void {
    this.gates.admit(entrant, deliver);
  }

  onTrial(): boolean {
    return this.probation.onTrial;
  }

  after(work: () => void): void {
    this.probation.after(work);
  }

  output(component: string, stream: string, scope: () => Scope): Sink<unknown> {
    const id = JSON.stringify([component, stream]);
    let sink = this.streamSinks.get(id);
    if (!sink) {
      const link = this.links.get(CALLER)!;
      const address = -1 - this.streamSinks.size;
      link.send({ type: 'stream', address, component, stream });
      this.streamSinks.set(
        id,
        (sink = new RemoteTarget(link.outbox, address, scope(), component, Infinity)),
      );
    }
    return sink;
  }

  finished(component: string): void {
    for (const link of this.links.values())
      link.sendLast({ type: 'finished', component, epoch: this.epoch });
  }

  open(): void {
    if (!this.opened) this.gates.open();
    this.opened = true;
    this.wake();
  }

  idle(): boolean {
    return !this.probation.busy && [...this.links.values()].every((link) => link.idle);
  }

  /** The runs that other workers have yet to ack. Each counts as one of the flow's jobs. */
  unacked(): number {
    return [...this.links.values()].reduce((sum, { outbox }) => sum + outbox.open, 0);
  }

  /** Whether a library stage on this worker holds a tuple. */
  working(): boolean {
    return this.flow.jobs > this.unacked();
  }

  traffic(): number {
    const { sent, received } = this.transit();
    return sent + received;
  }

  /** Nothing is on its way anywhere once no worker is `busy` and the sums of the counts agree. */
  transit(): { sent: number; received: number; busy: boolean } {
    const links = [...this.links.values()];
    return {
      sent: links.reduce((sum, link) => sum + link.sent, 0),
      received: links.reduce((sum, link) => sum + link.received, 0),
      busy:
        this.probation.busy ||
        links.some((link) => link.inTransit) ||
        this.worker.routes.some(({ scope }) => scope.task.host.pending > 0),
    };
  }

  cut(id: number): Observable<SavedTuple[] | undefined> {
    const { labels } = this;
    const { result } = this.join(id);
    return labels
      ? result.pipe(concatMap((tuples) => labels.settled().then(() => tuples)))
      : result;
  }

  label(tuple: SavedTuple, tree: Tree): void {
    if (tuple.root === undefined) this.labels?.label(tuple, tree);
  }

  pulse(now: number): void {
    if (this.flushPending && now - this.flushedAt > LONGEST_LINGER) this.flush();
    this.onPulse(now);
  }

  wake(): void {
    if (this.opened) this.flow.wake(this);
  }

  /** Takes the links in turn, a run at a time, in slices that let timers and I/O through. */
  pump(): void {
    const { pacer, flow } = this;
    const links = [...this.links.values()];
    for (let more = true; more && !flow.lifetime.closed && !pacer.mustRest();) {
      more = false;
      try {
        for (const link of links) if (link.step()) more = true;
      } catch (error) {
        // Only a key function that accepted a value on the sender and not here can cause this.
        return flow.fail(error);
      }
    }
    this.flush();
  }

  flushSoon(): void {
    if (this.flushPending) return;
    this.flushPending = true;
    this.soon(() => {
      this.flushPending = false;
      this.flush();
    });
  }

  taskDestination(address: Address): Destination {
    return ((this.destinations[edgeOf(address)] ??= [])[taskOf(address)] ??=
      this.findTask(address));
  }

  streamDestination(component: string, stream: string): Destination {
    return {
      sink: this.worker.outputs.get(component)!.heardBy(stream) ?? NOWHERE,
      keyOf: undefined,
    };
  }

  watches(link: Link, batch: Batch): boolean {
    if (this.worker.checkpointed) return this.recording?.open.has(link) ?? false;
    return batch.suspect || this.probation.active;
  }

  intercept(link: Link, arrival: Arrival, index: number, tree: Tree): boolean {
    const address = arrival.batch.addresses[index]!;
    // An output for the caller has been written by the time that a checkpoint is stored.
    if (address < 0) return false;
    const { edges } = this.worker.graph;
    const { index: edge, to } = edges[edgeOf(address)]!;
    if (this.recording?.open.has(link)) {
      const value = structuredClone(arrival.values[index]);
      const tuple = {
        component: to,
        at: { taskIndex: taskOf(address), edge },
        value,
        key: this.keyFor(address, value),
        root: undefined,
      };
      this.recording.tuples.push(tuple);
      this.label(tuple, tree);
      return false;
    }
    this.probation.detain({
      component: to,
      tree,
      suspect: arrival.batch.suspect,
      ready: true,
      deliver: () => arrival.deliver(index, tree),
      announce: (running) => arrival.announce(index, running),
    });
    return true;
  }

  signal(link: Link, signal: Signal): void {
    if (signal.type === 'news') return this.flow.hear(signal.topic, signal.message);
    if (signal.type === 'marker') return this.markerFrom(link, signal.id);
    const { ending } = this.worker;
    this.probation.after(() => {
      if (signal.epoch === this.epoch) ending.finished(signal.component, link.peer);
    });
  }

  private flush(): void {
    if (this.flow.lifetime.closed) return;
    this.flushedAt = performance.now();
    for (const link of this.links.values()) link.flush();
  }

  private readonly noticeStall = (): boolean => {
    const links = [...this.links.values()];
    const stalled = this.flow.stalled > links.filter((link) => link.peerStalled).length;
    for (const link of links) {
      if (link.stalled === stalled || link.peer === CALLER) continue;
      link.stalled = stalled;
      this.flushSoon();
    }
    return false;
  };

  private findTask(address: Address): Destination {
    const { graph, tasks, taskIds } = this.worker;
    const edge = graph.edges[edgeOf(address)]!;
    const task = tasks.get(taskIds[edge.to]![taskOf(address)]!) as BoltTask;
    const sink = this.gates.remote(task.entries.get(edge.index)!);
    return { sink, keyOf: keyReader(edge.grouping) };
  }

  /** A saved tuple's key decides its task if the task count changes. */
  private keyFor(address: Address, portable: unknown): SavedTuple['key'] {
    const { keyOf } = this.taskDestination(address);
    return saveKey(keyOf ? keyOf(fromPortable(portable)) : NO_KEY);
  }

  private join(id: number): Recording {
    if (this.recording?.id === id) return this.recording;
    const links = [...this.links.values()];
    this.flush();
    this.onCut();
    const detained = this.gates.save((tuple, tree) => this.label(tuple, tree));
    const blocked = !detained || links.some((link) => link.outbox.waiting > 0);
    for (const link of links) link.send({ type: 'marker', id });
    return (this.recording = {
      id,
      open: new Set(links),
      tuples: detained ?? [],
      blocked,
      result: new AsyncSubject(),
    });
  }

  private markerFrom(link: Link, id: number): void {
    const { open, tuples, blocked, result } = this.join(id);
    open.delete(link);
    if (open.size > 0) return;
    result.next(blocked ? undefined : tuples);
    result.complete();
  }
}

const NOWHERE = /* @__PURE__ */ fanOut<unknown>([]);
