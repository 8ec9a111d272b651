import { show } from '../../errors/show.ts';
import { StormError } from '../../errors/storm-error.ts';
import { findComponent } from '../../graph/plan.ts';
import { keyReader } from '../../grouping/router.ts';
import { EVERY_KEY, NO_KEY, type Key } from '../../key/key.ts';
import { Roster } from '../../key/roster.ts';
import type { Parent } from '../../multilang/child/parent.ts';
import type { WireTuple } from '../../multilang/protocol.ts';
import type { BoltTask } from '../../runtime/bolt-task.ts';
import { progressOf } from '../../time/progress.ts';
import { isTick } from '../../tuple/tick.ts';
import type { Tree } from '../../tuple/tree.ts';
import { inputOf, NEWS_STREAM, PULSE_STREAM } from '../wire.ts';
import { bearerOf, Delivery, Leaf, ofOneOrigin } from './delivery.ts';
import { hashContent, hashIdentity, NO_PATH, type Path } from './identity.ts';
import { checkState, exposedState, noIdentity } from './inspect.ts';
import { Inbox } from './inbox.ts';
import { Journal } from './journal.ts';
import { Ledger, type Entry } from './ledger.ts';
import { fromFields, part, toFields, type Batch, type Port } from './parcel.ts';
import { Results } from './results.ts';
import type { News, Pulse } from './signals.ts';
import { Site, type Sender, type SiteSetup } from './site.ts';
import { fromText } from './text.ts';
import { Upstream } from './upstream.ts';

/** Milliseconds between repeats of a task's news, for those that have restarted since. */
const NEWS_REPEAT = 1000;

/**
 * Serves a bolt task to Storm. With a journal, it works in rounds: it takes in what has come, lets
 * all of it finish, stores the state with the ledger and the outputs, and only then emits and acks.
 * So what other tasks have seen never comes from a state that a crash could take back.
 */
export class StormBolt implements Sender {
  readonly site: Site;
  private readonly setup: SiteSetup;
  private readonly upstream: Upstream;
  private readonly results: Results;
  /** Some bolt behind has a `deadLetter`, which is told the spout's value. */
  private readonly withRoots: boolean;
  /** A replay may give the same outputs in another order, and some state behind would mind. */
  private readonly byContent: boolean;
  /** By the bolt that reads this one: stored state that must get no value without an identity. */
  private readonly exposed: ReadonlyMap<string, string>;
  private task!: BoltTask;
  private journal: Journal | undefined;
  private ledger: Ledger | undefined;
  private readonly inbox = new Inbox();
  /** The deliveries that have something to send, or have finished. */
  private readonly changed = new Set<Delivery>();
  private readonly unfinished = new Roster<Entry, Delivery>();
  private scheduled = false;
  /** A write to Redis is under way. */
  private writing: Promise<void> | undefined;
  private exhausted = false;
  private told = { ended: false, at: 0 };

  constructor(setup: SiteSetup) {
    this.setup = setup;
    const { stores, ordered } = findComponent(setup.components, setup.parent.task.component);
    const site = (this.site = new Site(setup, this, stores));
    this.byContent = !ordered && !stores && site.behind.some(({ keeps }) => keeps);
    this.exposed = exposedState(setup.graph, setup.components, site.component.id);
    this.upstream = new Upstream(setup, site);
    this.results = new Results(setup, site, this.schedule);
    this.withRoots = site.behind.some(
      ({ id }) => findComponent(setup.graph.components, id).config.deadLetter,
    );
  }

  async start(): Promise<void> {
    const { site, setup } = this;
    const progress = progressOf(site.flow);
    progress.freeze();
    const task = (this.task = (await site.build()) as BoltTask);
    checkState(task.report(), setup.storage !== undefined);
    if (site.worker.checkpointed) {
      const journal = (this.journal = new Journal(setup.storage!.store, site.worker, task));
      await journal.restore();
      this.ledger = new Ledger((key, value) => journal.put('ledger', key, value));
      this.ledger.restore(journal.take('ledger'));
      this.results.restore(journal);
      // A round ends only once all of it is done, so nothing in it may wait for more input.
      site.flow.stalled = 1;
      this.inbox.byOrigin = task.host.traits.has('batch') && site.behind.length > 0;
      site.flow.whenQuiet.add(() => (this.schedule(), false));
    } else if (task.host.keepsakes.length > 0) {
      this.ledger = new Ledger();
    }
    progress.thaw();
    site.api.start({ active: true, resting: false, stopping: false });
  }

  tuple(tuple: WireTuple): void {
    const { stream, id } = tuple;
    const { parent } = this.setup;
    if (stream === PULSE_STREAM) {
      this.pulse(fromText(tuple.tuple[0] as string) as Pulse, id);
    } else if (stream === NEWS_STREAM) {
      this.site.flow.turn(() => this.upstream.hear(fromText(tuple.tuple[0] as string) as News));
      parent.ack(id);
    } else if (stream.startsWith('__')) {
      parent.ack(id);
    } else {
      this.inbox.add(tuple);
    }
    this.schedule();
  }

  async close(): Promise<void> {
    await this.writing;
  }

  send(port: Port, value: unknown, tree: Tree): void {
    if (tree instanceof Leaf) {
      return (tree.owner as Delivery).add(port, value, tree, this.pathOf(port, value, tree));
    }
    const tops = [...tree.tops()];
    const leaves = tops.filter((top) => top instanceof Leaf);
    const [leaf] = leaves;
    const state = leaf && tops.length > 1 ? this.exposed.get(this.site.readerOf(port)) : undefined;
    if (state !== undefined) {
      tree.abandon();
      const error = noIdentity(this.site.component.id, `${show(value)} is anchored to`, state);
      return this.site.flow.fail(error);
    }
    // State does not take a replayed value in again, so only the bearer's replay brings an output
    // back. A value of another origin cannot count on that replay.
    if (!leaf || leaves.length < tops.length || (this.ledger && !ofOneOrigin(leaves))) {
      return this.results.add(
        port,
        value,
        tops.filter((top) => !this.ledger || !(top instanceof Leaf)),
      );
    }
    const bearer = bearerOf(leaves);
    const delivery = bearer.owner as Delivery;
    for (const { owner } of leaves)
      if (owner !== delivery) delivery.partners.add(owner as Delivery);
    const lasts = leaves.length === 1 || this.journal !== undefined;
    delivery.add(port, value, bearer, lasts ? this.pathOf(port, value, bearer) : NO_PATH);
  }

  hash(tree: Tree, value: unknown): number {
    while (tree.parents) tree = tree.parents[0]!;
    if (!(tree instanceof Leaf)) return hashIdentity(this.results.next, 0);
    return hashIdentity(
      hashIdentity(tree.seq, tree.path),
      this.byContent ? hashContent(value) : tree.emitted,
    );
  }

  finished(): void {
    this.exhausted = true;
    this.schedule();
  }

  private pathOf(port: Port, value: unknown, leaf: Leaf): Path {
    return this.byContent ? leaf.pathByContent(port, value) : leaf.nextPath();
  }

  private pulse(pulse: Pulse, id: string): void {
    const { parent } = this.setup;
    if (this.upstream.mustFail(pulse)) return parent.fail(id);
    if (pulse.lane !== this.site.lane) return parent.ack(id);
    this.site.flow.turn(() => {
      this.setStalled(pulse.stalled);
      this.upstream.hear(pulse);
    });
    this.results.ride(pulse, id);
    parent.ack(id);
  }

  private setStalled(stalled: boolean): void {
    if (!this.journal) this.site.flow.stalled = Number(stalled);
  }

  private readonly schedule = (): void => {
    if (this.scheduled) return;
    this.scheduled = true;
    setImmediate(this.step);
  };

  private readonly onChange = (delivery: Delivery): void => {
    this.changed.add(delivery);
    this.schedule();
  };

  private readonly step = (): void => {
    const { flow } = this.site;
    this.scheduled = false;
    if (flow.lifetime.closed) return;
    this.settle();
    if (this.journal && flow.jobs > 0) return;
    for (const tuple of this.inbox.take()) {
      if (flow.lifetime.closed) return;
      flow.turn(() => this.admit(tuple));
      if (!this.journal) this.settle();
    }
    this.settle();
    this.tell();
  };

  private admit({ id, stream, tuple }: WireTuple): void {
    const { task } = this;
    if (task.inputEnded) {
      // What comes while all in front have ended is the stale copy of a tuple that was replayed.
      if (this.upstream.silent) return this.setup.parent.ack(id);
      const message =
        'its input had ended, and a restarted spout has read more. It restarts to take that.';
      return this.setup.fail(
        new StormError('INPUT_RESUMED', message, { component: task.component.id }),
      );
    }
    const { label, batch } = fromFields(tuple);
    const delivery = new Delivery(id, label, this.onChange);
    const { seqs, paths, values, roots } = this.sift(delivery, batch);
    const edge = task.component.inputs[inputOf(stream)]!;
    const entry = task.entries.get(edge.index)!;
    const keyOf = keyReader(edge.grouping);
    const policy = task.host.policy!;
    this.setStalled(label.stalled);
    delivery.open += values.length + 1;
    for (let at = 0; at < values.length; at++) {
      const value = values[at];
      const root = roots ? roots.get(seqs[at]!) : value;
      const leaf = new Leaf(delivery, root, policy, at, seqs[at]!, paths[at]!);
      const key: Key = keyOf === undefined ? NO_KEY : isTick(value) ? EVERY_KEY : keyOf(value);
      entry.push(value, leaf, key);
      leaf.release();
    }
    delivery.release();
  }

  /** The values that the task's state has yet to take in. The others' outputs are sent again. */
  private sift(delivery: Delivery, batch: Batch): Batch {
    if (!this.ledger) return batch;
    const { fresh, entry, repeats } = this.ledger.admit(delivery.label, batch.seqs, batch.paths);
    delivery.entry = entry;
    this.unfinished.set(entry, delivery);
    for (const [earlier, inputs] of repeats) {
      const repeat = (): void => {
        delivery.repeat(earlier, inputs);
        delivery.release();
      };
      delivery.open++;
      const original = this.unfinished.get(earlier);
      if (original) original.followers.push(repeat);
      else repeat();
    }
    return fresh ? part(batch, fresh) : batch;
  }

  /** Stores what has changed, and then emits and acks. */
  private settle(): void {
    const { journal, changed, site, setup } = this;
    if (this.writing || journal?.atRest === false) return;
    const emits: Parameters<Parent['emit']>[] = [];
    const finished = new Set<Delivery>();
    for (const delivery of changed) {
      changed.delete(delivery);
      const outputs = delivery.takeOutputs(this.withRoots, (...refusal) => {
        delivery.open++;
        site.giveUp(refusal, () => delivery.release());
      });
      const anchors = [delivery, ...delivery.partners].map(({ id }) => id);
      delivery.partners.clear();
      for (const output of outputs)
        emits.push([toFields(output, delivery.label), anchors, output.stream]);
      if (delivery.open > 0) continue;
      finished.add(delivery);
      this.unfinished.delete(delivery.entry!);
      for (const follow of delivery.followers.splice(0)) follow();
    }
    const queueResults = this.results.seal();
    const release = (): void => {
      if (site.flow.lifetime.closed) return;
      for (const emit of emits) setup.parent.emit(...emit);
      for (const { id } of finished) setup.parent.ack(id);
      setup.parent.flush();
      queueResults();
    };
    if (site.flow.lifetime.closed) return;
    const notes = [...finished].flatMap((delivery) => delivery.notes);
    const posted = notes.length > 0 ? setup.storage!.mail.post(notes) : undefined;
    const writes = [journal?.commit(), posted].filter((write) => write !== undefined);
    if (writes.length === 0) return release();
    this.writing = Promise.all(writes)
      .then(() => {
        this.writing = undefined;
        release();
        this.schedule();
      })
      .catch(setup.fail);
  }

  private tell(): void {
    const { site, results, told } = this;
    const ended = this.exhausted && results.confirmed;
    const awaited = site.feedsEventTime || this.task.host.traits.has('eventTime');
    if (results.recovering || !(ended || awaited)) return;
    const now = Date.now();
    if (ended === told.ended && !site.broadcasts.changed && Math.abs(now - told.at) < NEWS_REPEAT)
      return;
    this.told = { ended, at: now };
    this.setup.parent.emit([site.broadcasts.take({ sender: site.name, ended })], [], NEWS_STREAM);
  }
}
