import { Roster } from '../../key/roster.ts';
import type { Parent } from '../../multilang/child/parent.ts';
import type { SpoutCommand } from '../../multilang/protocol.ts';
import type { SpoutTask } from '../../runtime/spout-task.ts';
import type { Reader } from '../../spout/source.ts';
import { acknowledges } from '../../spout/spout.ts';
import type { Tree } from '../../tuple/tree.ts';
import { PULSE_STREAM } from '../wire.ts';
import { Bookmark } from './bookmark.ts';
import {
  childPath,
  hashIdentity,
  lastingOrigin,
  Origin,
  passingOrigin,
  ROOT,
  type Root,
} from './identity.ts';
import { cannotRewind } from './inspect.ts';
import { Outbox, type Shipment } from './outbox.ts';
import type { Port } from './parcel.ts';
import { Site, type Sender, type SiteSetup } from './site.ts';

/** Milliseconds between pulses: while there is something to tell, and at most. */
const [BUSY_PULSE, FIRST_TASK_PULSE, OTHER_PULSE] = [50, 200, 1000];
/** Storm asks for more every millisecond. With no ack to wait for, the answer can take this long. */
const IDLE_WAIT = 25;
/** No ack can come during that wait, so with tuples open it is this share of the time of an ack. */
const BUSY_WAIT = 1 / 32;
/** Where `maxPending` is Infinity. */
const MAX_WINDOW = 1_000_000;

/** A reader whose records have numbers of their own, and whose broker keeps its position. */
type Numbered = Reader<unknown> & {
  readonly offset?: number | undefined;
  /** Differs where a partition of the same name has been made anew, and counts from 0 again. */
  readonly lineage?: string | undefined;
};

/** Serves a spout task to Storm: its values go out in batches, and their trees close on the acks. */
export class StormSpout implements Sender {
  readonly site: Site;
  private readonly setup: SiteSetup;
  private readonly parent: Parent;
  private readonly outbox: Outbox;
  private readonly origins = new Map<string | undefined, Origin>();
  /** By Storm's message id, in the order of sending. A pulse has no shipment. */
  private readonly sent = new Roster<number, Shipment>();
  /** The numbers of the open pulses of each lane. */
  private readonly pulses: readonly Set<number>[];
  private task!: SpoutTask;
  private bookmark: Bookmark | undefined;
  private newest: { readonly tree: Tree; readonly root: Root } | undefined;
  private nextId = 0;
  private generation = 0;
  /** A pulse of this generation has passed, so every task behind is there to take values. */
  private connected = false;
  private exhausted = false;
  private toldEnded = false;
  private pulsedAt = 0;
  private ackTime = 0;
  private sentSincePulse = false;
  private answer: (() => void) | undefined;

  constructor(setup: SiteSetup) {
    this.setup = setup;
    this.parent = setup.parent;
    const site = (this.site = new Site(setup, this, false));
    this.pulses = Array.from({ length: site.lane + 1 }, () => new Set());
    this.outbox = new Outbox({
      sender: site.name,
      epoch: site.epoch,
      limit: Math.min(site.component.config.maxPending ?? 1000, MAX_WINDOW),
      timeout: setup.timeout,
      refuse: site.refuse,
    });
  }

  async start(): Promise<void> {
    const store = this.setup.storage?.store;
    const task = (this.task = (await this.site.build()) as SpoutTask);
    this.bookmark = store && (await Bookmark.load(store, task, this.setup.fail));
    const [opened, closed] = [task.opened.bind(task), task.closed.bind(task)];
    task.approve = (reader) => this.approve(reader);
    task.opened = (tree) => {
      opened(tree);
      this.open(tree);
    };
    task.closed = (tree) => {
      closed(tree);
      this.rootOf(tree).origin.roots.delete(tree);
    };
    this.site.api.start({ active: false, resting: false, stopping: false });
  }

  command({ command, id }: SpoutCommand): void {
    if (command === 'next') return this.next();
    if (command === 'ack') this.acked(id as number);
    else if (command === 'fail') this.failed(id as number);
    else this.site.api.control({ active: command === 'activate', resting: false, stopping: false });
    this.parent.sync();
  }

  /** Resolves once the position that has been reached is stored. */
  async close(): Promise<void> {
    await this.bookmark?.saved;
  }

  send(port: Port, value: unknown, tree: Tree): void {
    const root = this.rootOf(tree);
    this.outbox.add(port, root.origin, root.seq, childPath(ROOT, root.emitted++), value, tree);
    if (this.answer) setImmediate(this.answer);
    this.answer = undefined;
  }

  hash(tree: Tree): number {
    const { seq, emitted } = this.rootOf(tree);
    return hashIdentity(seq, emitted);
  }

  finished(): void {
    this.exhausted = true;
  }

  private approve(reader: Numbered): void {
    const { component, source } = this.task;
    if (!reader.position || 'offset' in reader) this.bookmark = undefined;
    const safe =
      reader.position !== undefined ||
      component.config.volatile === true ||
      acknowledges(source, component.config);
    if (!safe && this.site.behind.some(({ stores }) => stores)) throw cannotRewind(component.id);
  }

  private open(tree: Tree): void {
    const reader: Numbered = this.task.spout.reader!;
    const { offset, lineage } = reader;
    const partition = lineage === undefined ? reader.partition : `${reader.partition}@${lineage}`;
    const origin = this.origins.get(partition) ?? this.addOrigin(partition, offset !== undefined);
    if (offset !== undefined && offset < origin.next) this.outbox.rewind();
    this.newest = { tree, root: origin.open(tree, offset) };
  }

  private addOrigin(partition: string | undefined, numbered: boolean): Origin {
    const { bookmark, site } = this;
    // A partition may pass to another task, and keeps its numbers.
    const name = numbered
      ? lastingOrigin(site.component.id, partition)
      : bookmark
        ? lastingOrigin(site.name, partition)
        : passingOrigin(site.name, site.epoch, partition);
    const origin = new Origin(name, bookmark?.numberOf(name));
    this.origins.set(partition, origin);
    return origin;
  }

  private rootOf(tree: Tree): Root {
    if (tree === this.newest!.tree) return this.newest!.root;
    const { origin } = this.newest!.root;
    return (
      origin.roots.get(tree) ??
      [...this.origins.values()].find(({ roots }) => roots.has(tree))!.roots.get(tree)!
    );
  }

  private next(): void {
    const emitted = this.emit();
    const wait = this.sent.size === 0 ? IDLE_WAIT : Math.min(IDLE_WAIT, this.ackTime * BUSY_WAIT);
    if (emitted || wait < 1) return this.parent.sync();
    let answered = false;
    const answer = (): void => {
      if (answered) return;
      answered = true;
      clearTimeout(timer);
      this.answer = undefined;
      this.emit();
      this.parent.sync();
    };
    const timer = setTimeout((this.answer = answer), wait);
  }

  /** Returns whether it sent any values. */
  private emit(): boolean {
    const { outbox, parent, site, sent } = this;
    this.bookmark?.mark(this.origins.values());
    outbox.queue(outbox.seal());
    const stalled = site.flow.stalled > 0 || this.exhausted;
    const before = sent.size;
    if (this.connected) {
      outbox.send(stalled, (shipment, fields) => {
        sent.set(this.nextId, shipment);
        parent.emitRoot(fields, this.nextId++, shipment.parcel.stream);
      });
    }
    this.sentSincePulse ||= sent.size > before;
    this.pulse(stalled || outbox.congested);
    return sent.size > before;
  }

  private pulse(stalled: boolean): void {
    const { site, pulses, task } = this;
    const ended = this.exhausted && task.spout.pending === 0;
    // Bolts send their own results with pulses, and one task's are enough for that.
    const first = task.context.taskIndex === 0;
    const urgent =
      ended !== this.toldEnded ||
      site.broadcasts.changed ||
      (first && this.sentSincePulse) ||
      (!this.connected && pulses.every(({ size }) => size === 0));
    const now = Date.now();
    const pause = urgent ? BUSY_PULSE : first || !this.connected ? FIRST_TASK_PULSE : OTHER_PULSE;
    if (Math.abs(now - this.pulsedAt) < pause) return;
    this.pulsedAt = now;
    this.toldEnded = ended;
    this.sentSincePulse = false;
    const generation = `${site.epoch}/${this.generation}`;
    pulses.forEach((open, lane) => {
      const number = this.nextId++;
      const [settled = number] = open.add(number);
      const pulse = { sender: site.name, ended, generation, number, lane, settled, stalled };
      this.parent.emitRoot([site.broadcasts.take(pulse)], number, PULSE_STREAM);
    });
  }

  private acked(id: number): void {
    if (this.pulses.some((open) => open.delete(id))) this.connected = true;
    const shipment = this.sent.get(id);
    if (!shipment) return;
    this.sent.delete(id);
    this.ackTime = Date.now() - shipment.sentAt;
    this.site.afterStamps(
      () => this.origins.values(),
      () => {
        this.outbox.confirm(shipment);
        this.bookmark?.advance();
      },
    );
  }

  private failed(id: number): void {
    const { sent, pulses } = this;
    if (!pulses.some((open) => open.has(id)) && !sent.has(id)) return;
    // All go again, in their order, since one loss seldom comes alone.
    if (sent.size > 0)
      this.parent.logger.warn(
        `Replaying ${sent.size} batches: a task has restarted, or a tuple has timed out.`,
      );
    this.generation++;
    this.connected = false;
    this.outbox.resend([...sent.values()]);
    sent.clear();
    for (const open of pulses) open.clear();
  }
}
