import { HEARTBEAT } from './inputs.ts';
import type { Session } from './session.ts';

/** A child that has never answered a heartbeat is taken not to after this many pulses. */
const MAX_UNANSWERED = 3;

/**
 * The heartbeats of one child. It answers them in order, so each answer shows how far it has read:
 * that tells a slow or forgetful child from a hung one, and an idle one from one still at work.
 */
export class Heartbeats {
  /** The id of the latest tuple that the child is known to have got past. */
  passed = 0;
  private readonly session: Session;
  /** For each unanswered heartbeat, the id of the tuple before it. */
  private readonly waiting: number[] = [];
  private answers = false;
  private pulses = 0;

  constructor(session: Session) {
    this.session = session;
  }

  /** The tuple that the oldest unanswered heartbeat follows. */
  get awaited(): number | undefined {
    return this.waiting[0];
  }

  get overdue(): boolean {
    return this.answers && this.waiting.length > 0;
  }

  get ignored(): boolean {
    return !this.answers && this.pulses >= MAX_UNANSWERED;
  }

  /** Returns false for CRAN's package, which would hand the heartbeat to the user's function. */
  send(lastId: number): boolean {
    if (this.session.announced) return false;
    this.waiting.push(lastId);
    this.session.writer.sendFrames(HEARTBEAT);
    return true;
  }

  pulse(lastId: number): void {
    if (this.ignored) return;
    this.pulses++;
    if (!this.session.process.congested) this.send(lastId);
  }

  /** Returns the id of the tuple that the answered heartbeat followed, or 0. */
  answered(): number {
    const id = this.waiting.shift() ?? 0;
    this.answers = true;
    this.saw(id);
    return id;
  }

  saw(id: number): void {
    if (id > this.passed) this.passed = id;
  }
}
