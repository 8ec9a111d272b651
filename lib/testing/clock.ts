/** A virtual timer, with as much of the handle of Node's `setTimeout` as programs use. */
export class Alarm {
  readonly ring: () => void;
  readonly delay: number;
  readonly repeats: boolean;
  due = 0;
  private readonly clock: Clock;

  constructor(clock: Clock, ring: () => void, delay: number, repeats: boolean) {
    this.clock = clock;
    this.ring = ring;
    this.delay = delay;
    this.repeats = repeats;
  }

  refresh(): this {
    this.clock.cancel(this);
    this.clock.set(this);
    return this;
  }

  close(): this {
    this.clock.cancel(this);
    return this;
  }

  ref(): this {
    return this;
  }

  unref(): this {
    return this;
  }

  hasRef(): boolean {
    return true;
  }
}

/** Time that moves only from one alarm to the next. Alarms that are due together ring in the order in which they were set. */
export class Clock {
  readonly startTime: number;
  elapsed = 0;
  /** Called when an alarm is set. */
  onSet: (() => void) | undefined;
  /** The next to ring is the last. */
  private readonly alarms: Alarm[] = [];
  private readings = 0;

  constructor(startTime: number) {
    this.startTime = startTime;
  }

  get timers(): number {
    return this.alarms.length;
  }

  get next(): Alarm | undefined {
    return this.alarms.at(-1);
  }

  /** Each reading is a little later, so that code which slices its work by this clock still yields. */
  highResolution(): number {
    return this.elapsed + ++this.readings / 1000;
  }

  set(alarm: Alarm): void {
    alarm.due = this.elapsed + alarm.delay;
    this.alarms.splice(this.firstDueBy(alarm.due), 0, alarm);
    this.onSet?.();
  }

  cancel(alarm: Alarm): void {
    const index = this.alarms.indexOf(alarm, this.firstDueBy(alarm.due));
    if (index >= 0) this.alarms.splice(index, 1);
  }

  ringNext(): void {
    const alarm = this.alarms.pop()!;
    this.elapsed = alarm.due;
    if (alarm.repeats) this.set(alarm);
    alarm.ring();
  }

  private firstDueBy(time: number): number {
    let [low, high] = [0, this.alarms.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (this.alarms[middle]!.due > time) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}
