import { messageOf } from '../../errors/show.ts';
import type { StormError } from '../../errors/storm-error.ts';
import type { Logger } from '../../tuple/task.ts';
import type { ChildMessage } from '../protocol.ts';
import { childError, describeExit, keepsFailing, spawnError } from './child-errors.ts';
import { handshakeFor, PIPE, type Intake, type Posting } from './handshake.ts';
import { Session } from './session.ts';
import type { Exit } from './subprocess.ts';

/** What a bolt or spout does with the children that its supervisor gives it, one after another. */
export interface Role {
  ready(session: Session): void;
  /** An emit, ack, fail or sync. */
  message(message: ChildMessage, session: Session): void;
  /** Called about once a second. Returns whether the child owes an answer. */
  pulse(session: Session): boolean;
  /** Whether an exit that nobody asked for is the end of the child's work, and no crash. */
  isFinished?(exit: Exit, session: Session): boolean;
  /** The child is lost. Returns whether that counts towards `maxRestarts`. */
  lost(error: StormError): boolean;
  /** The last child has exited, and all its output has been delivered. */
  finished(): void;
  /** Errors the stream. */
  fail(error: unknown): void;
  turn?(work: () => void): void;
  count?(counter: string, by: number): void;
}

const HANG_TIMEOUT = 30_000;
const PULSE = 1000;
const FIRST_BACKOFF = 50;
const MAX_BACKOFF = 1000;
/** A program that has never answered a handshake is unlikely to. */
const MAX_FALSE_STARTS = 2;
const MAX_METRICS = 100;

/** Keeps one child running for a task, and replaces it when it crashes, hangs or writes garbage. */
export class Supervisor {
  readonly logger: Logger;
  /** The current child, once its handshake is done. */
  session: Session | undefined;
  readonly intake: Intake = { sender: PIPE };
  private readonly posting: Posting;
  private readonly role: Role;
  private current: Session | undefined;
  private closed: Promise<unknown> = Promise.resolve();
  private state: 'idle' | 'running' | 'finishing' | 'stopped' = 'idle';
  private pulseTimer: NodeJS.Timeout | undefined;
  private restartTimer: NodeJS.Timeout | undefined;
  /** Milliseconds for which the child has owed an answer, counted in pulses to outlast a stall here. */
  private silence = 0;
  private grace = Infinity;
  private reading = true;
  private everReady = false;
  private crashes = 0;
  private strikes = 0;
  private readonly metrics = new Set<string>();
  private readonly warned = new Set<string>();

  constructor(posting: Posting, role: Role) {
    this.posting = posting;
    this.role = role;
    const logger = posting.options.logger ?? posting.task.logger;
    // A topology's logger already names the task.
    const label = posting.task.component && !posting.options.logger ? '' : `${posting.name}: `;
    const at =
      (level: keyof Logger) =>
      (text: string): void =>
        logger[level](`${label}${text}`);
    this.logger = { debug: at('debug'), info: at('info'), warn: at('warn'), error: at('error') };
  }

  /** Starts the first child. Later calls do nothing. */
  start(): void {
    if (this.state !== 'idle') return;
    this.state = 'running';
    const period = Math.min(PULSE, this.hangTimeout / 4);
    this.pulseTimer = setInterval(() => this.pulse(period), period);
    this.spawn();
  }

  /** The child has done useful work, so earlier failures are forgiven. */
  progressed(): void {
    this.crashes = this.strikes = 0;
  }

  /** Holds back the child's output, or lets it flow. A child that is held back has not hung. */
  setReading(reading: boolean): void {
    if (reading === this.reading) return;
    this.reading = reading;
    this.current?.process.setReading(reading);
  }

  warnOnce(topic: string, text: string): void {
    if (this.warned.has(topic)) return;
    this.warned.add(topic);
    this.logger.warn(text);
  }

  /** Kills the child, which `did` something that it cannot recover from, and starts another. */
  replace(code: string, did: string): void {
    const session = this.current;
    if (!session) return;
    session.process.kill();
    this.lose(session, childError(code, this.posting.name, did, session.lastWords));
  }

  /**
   * Ends the child's stdin and reads to the end of its output. One that stays on is stopped after
   * `grace` milliseconds of silence.
   */
  finish(grace = this.hangTimeout): void {
    if (this.state === 'finishing' || this.state === 'stopped') return;
    this.state = 'finishing';
    this.grace = grace;
    this.silence = 0;
    if (this.session) this.session.endInput();
    else void this.stop().then(() => this.role.finished());
  }

  /** Stops the child now. Resolves once it is gone. */
  stop(): Promise<unknown> {
    this.state = 'stopped';
    clearInterval(this.pulseTimer);
    clearTimeout(this.restartTimer);
    if (this.current) {
      this.current.detach();
      this.current.endInput();
      this.current.process.terminate();
    }
    this.current = this.session = undefined;
    return this.closed;
  }

  /** A child may rightly be silent for as long as a tuple may take. */
  private get hangTimeout(): number {
    return this.posting.options.hangTimeout ?? Math.max(HANG_TIMEOUT, this.intake.timeout ?? 0);
  }

  private spawn(): void {
    const { component, name } = this.posting;
    const { role } = this;
    let session: Session;
    try {
      session = new Session(
        this.posting,
        (dir) => handshakeFor(this.posting, this.intake, dir),
        this.logger,
        {
          ready: () => {
            this.everReady = true;
            role.ready((this.session = session));
          },
          message: (message) =>
            message.command === 'metrics' ? this.measure(message) : role.message(message, session),
          turn: (read) => (role.turn ? role.turn(read) : read()),
          garbage: (error) => {
            const advice =
              'Only the protocol may go to stdout: print to stderr, or send a log message.';
            this.replace('CHILD_GARBAGE', `broke the protocol: ${messageOf(error)} ${advice}`);
          },
        },
      );
    } catch (error) {
      return this.giveUp(spawnError(name, component, error as Error));
    }
    this.current = session;
    this.silence = 0;
    this.reading = true;
    this.closed = session.process.closed.then((exit) => this.exited(session, exit));
  }

  private exited(session: Session, exit: Exit): void {
    if (session !== this.current) return;
    const { name, component } = this.posting;
    if (exit.spawnError) return this.giveUp(spawnError(name, component, exit.spawnError));
    if (this.state === 'finishing' || this.role.isFinished?.(exit, session)) {
      void this.stop();
      return this.role.finished();
    }
    const when = session.greeted ? '' : ' before it answered the handshake';
    const { status, signal } = exit;
    const did = `${describeExit(exit)}${when}.`;
    this.lose(
      session,
      childError('CHILD_EXITED', name, did, session.lastWords, { status, signal }),
    );
  }

  private lose(session: Session, error: StormError): void {
    // What it had left to say cannot be asked for again.
    if (this.state === 'finishing') return this.giveUp(error);
    session.detach();
    this.current = this.session = undefined;
    this.crashes++;
    if (this.role.lost(error)) this.strikes++;
    if (this.state !== 'running') return;
    const { maxRestarts = this.everReady ? 10 : MAX_FALSE_STARTS } = this.posting.options;
    const { name } = this.posting;
    if (this.strikes > maxRestarts) return this.giveUp(keepsFailing(name, this.crashes, error));
    const backoff = Math.min(FIRST_BACKOFF * 2 ** (this.crashes - 1), MAX_BACKOFF);
    const [headline] = error.message.slice(name.length + 2).split('\n', 1);
    this.logger.warn(`${headline} Restarting it in ${backoff} ms.`);
    this.role.count?.('restarts', 1);
    void session.process.closed.then(() => {
      if (this.state === 'running') this.restartTimer = setTimeout(() => this.spawn(), backoff);
    });
  }

  private giveUp(error: StormError): void {
    void this.stop();
    this.role.fail(error);
  }

  private pulse(period: number): void {
    const { current, session } = this;
    if (!current) return;
    const finishing = this.state === 'finishing';
    const owed = !session || finishing || this.role.pulse(session);
    this.silence = owed && this.reading && !current.heard ? this.silence + period : 0;
    current.heard = false;
    if (finishing) {
      if (this.silence >= this.grace) current.process.terminate();
    } else if (this.silence >= this.hangTimeout) {
      const what = session ? 'was silent' : 'did not answer the handshake';
      const advice =
        'It must flush stdout after each message. If it is only slow, raise hangTimeout.';
      this.replace('CHILD_HUNG', `${what} for ${this.hangTimeout} ms. ${advice}`);
    }
  }

  private measure({ name, params }: ChildMessage): void {
    if (typeof name !== 'string') return;
    if (this.metrics.size < MAX_METRICS) this.metrics.add(name);
    // As for Storm's CountShellMetric, no number means one more.
    const by = params ?? 1;
    if (typeof by === 'number' && this.metrics.has(name)) this.role.count?.(`child.${name}`, by);
    try {
      this.posting.options.onMetric?.(name, params);
    } catch (error) {
      this.role.fail(error);
    }
  }
}
