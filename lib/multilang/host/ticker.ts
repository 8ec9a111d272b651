import { tickFrame } from './inputs.ts';
import type { Supervisor } from './supervisor.ts';

/**
 * Sends a bolt's child its ticks. A topology's ticks stop at the end of input and for a checkpoint,
 * both of which wait for the tuples that a batching child holds until a tick: this stands in then.
 */
export class Ticker {
  private readonly supervisor: Supervisor;
  private readonly holdsTuples: () => boolean;
  private timer: NodeJS.Timeout | undefined;
  private stopped = false;
  private count = 0;

  constructor(supervisor: Supervisor, holdsTuples: () => boolean) {
    this.supervisor = supervisor;
    this.holdsTuples = holdsTuples;
  }

  /** Takes the interval of the bolt's own ticks, and that of its topology's. */
  start(own: number | undefined, topology: number | undefined): void {
    if (own !== undefined) this.timer = setInterval(() => this.send(own), own);
    else if (topology !== undefined) this.standIn(topology);
  }

  /** Passes on a tick that came as input. */
  forward(interval: number): void {
    if (this.stopped) return;
    if (!this.timer) this.standIn(interval);
    this.send(interval);
  }

  stop(): void {
    this.stopped = true;
    clearInterval(this.timer);
  }

  private standIn(interval: number): void {
    let seen = this.count;
    this.timer = setInterval(() => {
      if (seen === this.count && this.holdsTuples()) this.send(interval);
      seen = this.count;
    }, interval * 1.5);
  }

  private send(interval: number): void {
    const { session } = this.supervisor;
    if (!session || session.process.congested) return;
    session.writer.sendFrames(tickFrame(++this.count, interval));
  }
}
