import { messageOf, show } from '../../errors/show.ts';
import { StormError } from '../../errors/storm-error.ts';
import type { Logger } from '../../tuple/task.ts';
import { FrameReader } from '../codec/frame-reader.ts';
import { FrameWriter } from '../codec/frame-writer.ts';
import { LOG_LEVELS, type ChildMessage, type Handshake } from '../protocol.ts';
import type { LastWords } from './child-errors.ts';
import type { Posting } from './handshake.ts';
import { Subprocess } from './subprocess.ts';
import { TaskIdReplies, usesBlockingClient } from './task-ids.ts';

export interface SessionListener {
  /** The handshake is done. */
  ready(): void;
  /** An emit, ack, fail, sync or metrics message. */
  message(message: ChildMessage): void;
  /** Brackets the messages of one chunk of output. */
  turn(read: () => void): void;
  /** The child wrote something that is not the protocol. */
  garbage(error: unknown): void;
}

const RUNS_R = /(^|[\\/])R(script)?(\.exe)?$|\.[Rr]$/;
/** Milliseconds that an R child has, after its pid, to show that it runs on CRAN's package. */
const GREETING_WAIT = 250;

/** The conversation with one child process: what bolts and spouts have in common. */
export class Session {
  readonly process: Subprocess;
  readonly writer: FrameWriter;
  /** It has sent its pid. */
  greeted = false;
  /** It began with the tuple `["bolt initializing"]`, as CRAN's Storm package does. */
  announced = false;
  /** It is `serveBolt` or `serveSpout`. */
  own = false;
  readonly runsR: boolean;
  /** Set by every chunk of output, for the owner to clear. */
  heard = false;
  /** The text of its latest `error` message, until the owner clears it. */
  lastError: string | undefined;
  /** The command of the message before the one that is being delivered. */
  previous: unknown;
  /** Its stdin has ended, which Storm's clients report as an error. */
  inputEnded = false;
  private readonly reader = new FrameReader((message) => this.receive(message as ChildMessage));
  private readonly taskIds: TaskIdReplies;
  private readonly logger: Logger;
  private listener: SessionListener | undefined;
  private greetingTimer: NodeJS.Timeout | undefined;
  private emitted = false;

  constructor(
    { component, options }: Posting,
    handshake: (pidDir: string) => Handshake,
    logger: Logger,
    listener: SessionListener,
  ) {
    this.logger = logger;
    this.listener = listener;
    this.runsR = RUNS_R.test(component.command);
    const onStormClient = usesBlockingClient(component);
    // storm.py flushes each message. Unbuffered, as many images set Python, it takes four writes.
    const env = onStormClient ? { PYTHONUNBUFFERED: undefined, ...component.env } : component.env;
    this.process = new Subprocess(
      { ...component, env },
      {
        stdout: (chunk) => this.read(chunk),
        stderr: (text) => logger[this.inputEnded ? 'debug' : 'warn'](text.trimEnd()),
      },
    );
    this.writer = new FrameWriter((text) => this.process.write(text));
    this.taskIds = new TaskIdReplies(this.writer, options.earlyTaskIds ?? onStormClient);
    this.writer.send(handshake(this.process.pidDir));
  }

  get lastWords(): LastWords {
    return {
      stderr: this.process.stderrTail,
      stdout: this.reader.unfinished,
      error: this.lastError,
    };
  }

  endInput(): void {
    this.inputEnded = true;
    this.writer.flush();
    this.process.endInput();
  }

  /** Nothing more that the child says is delivered. */
  detach(): void {
    this.listener = undefined;
    clearTimeout(this.greetingTimer);
  }

  private read(chunk: Uint8Array): void {
    this.heard = true;
    this.listener?.turn(() => {
      try {
        this.reader.push(chunk);
      } catch (error) {
        this.listener?.garbage(error);
      }
      // The child may be blocked on a task-id reply, and can go on while the turn ends.
      this.writer.flush();
    });
  }

  private receive(message: ChildMessage): void {
    const { listener } = this;
    if (!listener) return;
    const command = message?.command;
    switch (command) {
      case 'emit':
        if (message.need_task_ids !== false && !isDirect(message)) this.taskIds.answer();
        if (this.emitted || !this.isAnnouncement(message)) listener.message(message);
        break;
      case 'ack':
      case 'fail':
      case 'sync':
      case 'metrics':
        listener.message(message);
        break;
      case 'log':
        this.logger[LOG_LEVELS[message.level as number] ?? 'info'](textOf(message.msg));
        break;
      case 'error':
        if (!this.inputEnded) this.logger.error((this.lastError = textOf(message.msg)));
        break;
      default:
        return this.greet(message);
    }
    this.previous = command;
    if (this.greetingTimer) this.becomeReady();
  }

  private greet(message: ChildMessage): void {
    if (this.greeted || message?.pid === undefined) {
      throw new StormError('BAD_FRAME', `${show(message)} is no command of the protocol.`);
    }
    this.greeted = true;
    this.own = message.rxstorm === true;
    if (this.runsR) this.greetingTimer = setTimeout(() => this.becomeReady(), GREETING_WAIT);
    else this.becomeReady();
  }

  private becomeReady(): void {
    clearTimeout(this.greetingTimer);
    this.greetingTimer = undefined;
    this.listener?.ready();
  }

  private isAnnouncement({ tuple, anchors }: ChildMessage): boolean {
    this.emitted = true;
    const anchored = typeof anchors === 'string' || (Array.isArray(anchors) && anchors.length > 0);
    if (anchored || !Array.isArray(tuple) || tuple.length !== 1) return false;
    this.announced = tuple[0] === 'bolt initializing';
    if (this.announced) this.logger.info('bolt initializing');
    return this.announced;
  }
}

/** As in Storm, task 0 is no task. A string is the input's own task, echoed. */
export function isDirect({ task }: ChildMessage): boolean {
  return typeof task === 'number' && task !== 0;
}

function textOf(text: unknown): string {
  return typeof text === 'string' ? text : messageOf(text);
}
