import { asyncScheduler, type Subscription } from 'rxjs';

/** A slice lasts this many milliseconds, if it has held `MANY` values. */
const SLICE = 8;
/** Fewer values than `MANY` stay synchronous unless they take this long. */
const LONG_SLICE = 250;
const MANY = 1024;

/**
 * Cuts a spout's work into slices, so that timers and I/O run between them. The timer that starts
 * the next slice is set halfway through this one, so it is already due when the spout stops. The
 * clock is read about every half millisecond, however cheap the values are.
 */
export class Pacer {
  private readonly onResume: () => void;
  private countdown = 1;
  private stride = 1;
  private count: number;
  private sliceStart = performance.now();
  private lastCheck = this.sliceStart;
  private alarm: Subscription | undefined;

  /** With `synchronousStart`, a small input gets one long slice. */
  constructor(lifetime: Subscription, onResume: () => void, synchronousStart: boolean) {
    this.count = synchronousStart ? 0 : MANY;
    this.onResume = onResume;
    lifetime.add(() => this.alarm?.unsubscribe());
  }

  /** Call before each value. After true, `onResume` is called when the next slice begins. */
  mustRest(): boolean {
    return --this.countdown <= 0 && this.check();
  }

  private check(): boolean {
    const now = performance.now();
    const elapsed = now - this.sliceStart;
    const slice = this.count < MANY ? LONG_SLICE : SLICE;
    if (this.alarm && elapsed >= slice) return true;
    if (elapsed >= slice / 2) this.alarm ??= asyncScheduler.schedule(() => this.resume());
    this.count += this.stride;
    this.stride =
      now - this.lastCheck < 0.5 ? Math.min(this.stride * 2, 256) : 1 + (this.stride >> 2);
    this.countdown = this.stride;
    this.lastCheck = now;
    return false;
  }

  private resume(): void {
    this.alarm = undefined;
    this.lastCheck = this.sliceStart = performance.now();
    this.onResume();
  }
}
