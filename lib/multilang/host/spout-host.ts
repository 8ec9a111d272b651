import { END, UNREADABLE, WAIT, type Feed, type Read, type Reader } from '../../spout/source.ts';
import { toFrame } from '../codec/frame-writer.ts';
import { writeJson } from '../codec/write-json.ts';
import type { ChildMessage, SpoutCommand } from '../protocol.ts';
import { Queue } from '../queue.ts';
import type { Posting } from './handshake.ts';
import { outputDecoder } from './outputs.ts';
import type { Session } from './session.ts';
import { Supervisor } from './supervisor.ts';

/** An id means something only to the process that chose it. */
interface Receipt {
  readonly session: Session;
  readonly id: unknown;
}

interface Emitted {
  readonly value: unknown;
  readonly error?: unknown;
  readonly receipt: Receipt | undefined;
}

const frameOf = (command: SpoutCommand['command'], id: unknown = ''): string =>
  toFrame(`{"command":"${command}","id":${writeJson(id)}}`);

const NEXT = frameOf('next');
/** With this many unread values, the child's output is no longer read. */
const MAX_BUFFERED = 10_000;
const MAX_IDLE_WAIT = 32;
/** Milliseconds after which a child that crashes is taken to have worked, and not to keep failing. */
const STABLE = 10_000;
/** Milliseconds that a child may take over each command, and over its exit, once the run is ending. */
const GRACE = 2000;
/** Storm's Ruby client reports even a call of `exit` as an error. */
const RUBY_EXIT = /^Exception in spout: exit - /;

/**
 * One task of a `shellSpout`. It asks the child for more only when the spout reads and finds
 * nothing. The acks that are due travel with that request, which saves a round trip for each.
 */
export class SpoutHost implements Reader<unknown> {
  receipt: Receipt | undefined;
  unreadable: Reader<unknown>['unreadable'];
  private readonly feed: Feed;
  private readonly supervisor: Supervisor;
  private readonly decode: (emit: ChildMessage) => unknown;
  private readonly unread = new Queue<Emitted>();
  private acks: string[] = [];
  private fails = new Queue<string>();
  /** Commands that the child has yet to answer with a sync. */
  private owed = 0;
  private owesNext = false;
  /** storm.js answers `activate` and `deactivate` only if the spout defines them. */
  private owesToggle = false;
  private active = true;
  private childActive = false;
  private wanted = false;
  private emitted = false;
  private idleWait = 0;
  private idleTimer: NodeJS.Timeout | undefined;
  private deadline: NodeJS.Timeout | undefined;
  private scheduled = false;
  private readySince = Infinity;
  private state: 'idle' | 'running' | 'draining' | 'ended' = 'idle';
  private onClosed: (() => void) | undefined;

  constructor(posting: Posting, feed: Feed) {
    this.feed = feed;
    this.decode = outputDecoder(posting.component);
    this.supervisor = new Supervisor(posting, {
      ready: () => {
        this.readySince = performance.now();
        this.command();
      },
      message: (message, session) => {
        if (message.command === 'emit') this.take(message, session);
        else if (message.command === 'sync' && session.previous !== 'error') this.synced(session);
      },
      pulse: (session) => {
        if (this.owesToggle && !session.heard) this.synced(session);
        return this.owed > 0;
      },
      // Storm's Python and Ruby clients exit with 0 after they report an exception.
      isFinished: ({ status }, { greeted, lastError }) =>
        greeted && status === 0 && (lastError === undefined || RUBY_EXIT.test(lastError)),
      lost: () => this.lost(),
      finished: () => this.finish(),
      fail: (error) => {
        feed.fail(error);
        this.onClosed?.();
      },
      turn: (read) => {
        read();
        if (this.unread.size > 0) feed.wake();
        this.command();
      },
    });
  }

  read(): Read<unknown> {
    if (this.unread.size === 0) return this.ask();
    const { value, error, receipt } = this.unread.shift()!;
    this.receipt = receipt;
    if (error === undefined) return value;
    this.unreadable = { value, error };
    return UNREADABLE;
  }

  settle(receipt: unknown, failure: unknown): void {
    const { session, id } = (receipt ?? {}) as Partial<Receipt>;
    if (!session || session !== this.supervisor.session) return;
    if (failure)
      this.fails.add(toFrame(writeJson({ command: 'fail', id, final: session.own || undefined })));
    else this.acks.push(frameOf('ack', id));
    this.schedule();
  }

  lag(): number {
    return this.unread.size;
  }

  setActive(active: boolean): void {
    this.active = active;
    this.schedule();
  }

  drain(): void {
    if (this.state === 'ended') return;
    // What the child emits for a `next` that is under way may be nowhere else.
    this.state = this.owesNext ? 'draining' : 'ended';
    this.active = false;
    if (this.owesNext) this.deadline = setTimeout(() => this.endInput(), GRACE);
  }

  close(): Promise<void> | undefined {
    const { supervisor } = this;
    const running = supervisor.session !== undefined;
    this.state = 'ended';
    this.active = false;
    clearTimeout(this.idleTimer);
    clearTimeout(this.deadline);
    const farewell = new Promise<void>((resolve) => {
      if (!running) return resolve();
      this.onClosed = resolve;
      this.deadline = setTimeout(resolve, GRACE);
      supervisor.setReading(true);
      this.command();
    });
    return farewell.then(async () => {
      clearTimeout(this.deadline);
      await supervisor.stop();
    });
  }

  private ask(): Read<unknown> {
    if (this.state === 'ended') return END;
    if (this.state === 'idle') this.state = 'running';
    this.wanted = true;
    this.supervisor.start();
    this.supervisor.setReading(true);
    this.schedule();
    return WAIT;
  }

  private take(emit: ChildMessage, session: Session): void {
    if (this.state === 'ended') return;
    const { id, tuple } = emit;
    const receipt = id === undefined || id === null ? undefined : { session, id };
    try {
      this.unread.add({ value: this.decode(emit), receipt });
    } catch (error) {
      this.unread.add({ value: tuple, error, receipt });
    }
    this.emitted = true;
    this.wanted = false;
    if (this.lag() >= MAX_BUFFERED) this.supervisor.setReading(false);
  }

  private synced(session: Session): void {
    session.lastError = undefined;
    if (this.onClosed) this.deadline?.refresh();
    if (this.owed === 0 || --this.owed > 0) return;
    if (this.owesNext) this.rest();
    this.owesNext = this.owesToggle = false;
    if (this.state === 'draining') this.endInput();
    this.schedule();
  }

  /** A child with nothing to give answers at once, and asking in a loop would take two cores. */
  private rest(): void {
    this.idleWait = this.emitted ? 0 : Math.min(this.idleWait * 2 || 1, MAX_IDLE_WAIT);
    if (this.idleWait === 0 || this.state !== 'running') return;
    this.idleTimer = setTimeout(() => {
      this.idleTimer = undefined;
      this.command();
    }, this.idleWait);
  }

  private schedule(): void {
    if (this.scheduled) return;
    this.scheduled = true;
    process.nextTick(() => {
      this.scheduled = false;
      this.command();
    });
  }

  /** Sends what is due, if the child has answered all that went before. */
  private command(): void {
    const { session } = this.supervisor;
    if (!session || session.inputEnded || this.owed > 0) return;
    const frames = this.acks;
    this.acks = [];
    // A spout emits in answer to a fail, and may then take the next message for its task ids.
    if (this.fails.size > 0) {
      frames.push(this.fails.shift()!);
    } else if (this.active !== this.childActive) {
      if (frames.length === 0) this.toggle(frames);
    } else if (this.active && this.wanted && !this.idleTimer) {
      frames.push(NEXT);
      this.owesNext = true;
      this.emitted = false;
    }
    this.owed = frames.length;
    session.writer.sendFrames(frames.join(''));
    session.writer.flush();
    if (this.onClosed && (this.owed === 0 || this.owesToggle)) this.supervisor.finish(GRACE);
  }

  private toggle(frames: string[]): void {
    this.childActive = this.active;
    this.owesToggle = true;
    frames.push(frameOf(this.active ? 'activate' : 'deactivate'));
  }

  private lost(): boolean {
    if (performance.now() - this.readySince >= STABLE) this.supervisor.progressed();
    this.readySince = Infinity;
    this.acks = [];
    this.fails = new Queue();
    this.owed = 0;
    this.owesNext = this.owesToggle = this.childActive = false;
    if (this.state === 'running') return true;
    void this.supervisor.stop();
    this.finish();
    return false;
  }

  private finish(): void {
    this.endInput();
    this.onClosed?.();
  }

  private endInput(): void {
    this.state = 'ended';
    this.feed.wake();
  }
}
