import { asyncScheduler } from 'rxjs';
import type { Flow, Sleeper } from '../tuple/flow.ts';

const MAX_STRIDE = 16;

/**
 * The time of day, for values as they arrive. Reading it costs as much as a window's other work, so
 * while values come many to the millisecond, a reading serves a few more of the same turn.
 */
export class WallClock implements Sleeper {
  woken = false;
  private readonly flow: Flow;
  private time = 0;
  private stride = 0;
  private left = 0;

  constructor(flow: Flow) {
    this.flow = flow;
  }

  now(): number {
    if (this.left-- > 0) return this.time;
    const time = asyncScheduler.now();
    const busy = time === this.time && this.flow.inTurn;
    this.left = this.stride = busy ? Math.min(this.stride + 1, MAX_STRIDE) : 0;
    this.time = time;
    if (this.left > 0) this.flow.wake(this);
    return time;
  }

  /** The turn is over. */
  pump(): void {
    this.left = this.stride = 0;
  }
}
