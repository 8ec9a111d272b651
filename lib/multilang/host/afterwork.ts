import type { Host } from '../../tuple/task.ts';

/** A child that answers no heartbeats is taken to have finished after this many silent pulses. */
const SILENT_PULSES = 2;

/**
 * A child that emits after its acks, as those on CRAN's package do, is at work while none of its
 * tuples is open. That work counts as a pending tuple, so that a rebalance does not cut it short.
 */
export class Afterwork {
  private readonly host: Host;
  private expected = false;
  private sent = 0;
  private finished = 0;
  private silence = 0;
  private counted = false;

  constructor(host: Host) {
    this.host = host;
  }

  /** The child has emitted with no open anchor, or is of a kind that does. */
  expect(): void {
    this.expected = true;
    this.update();
  }

  given(id: number): void {
    this.sent = id;
    this.silence = 0;
    if (this.expected) this.update();
  }

  /** The child is done with the tuples up to `id`, or with all of them. */
  passed(id = this.sent): void {
    this.finished = Math.max(this.finished, id);
    this.update();
  }

  /** For a child that cannot say when it is done. */
  pulse(heard: boolean): void {
    this.silence = heard ? 0 : this.silence + 1;
    if (this.silence >= SILENT_PULSES) this.passed();
  }

  private update(): void {
    const working = this.expected && this.finished < this.sent;
    this.host.pending += Number(working) - Number(this.counted);
    this.counted = working;
  }
}
