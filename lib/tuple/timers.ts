import { asyncScheduler, type Subscription } from 'rxjs';

/** Something that can wait in `Timers`, in one place at a time. */
export class Timed {
  due = 0;
  line: Line | undefined = undefined;
  earlier: Timed | undefined = undefined;
  later: Timed | undefined = undefined;
}

/** Items with the same delay, which therefore fall due in the order of their arrival. */
interface Line {
  readonly delay: number;
  first: Timed | undefined;
  last: Timed | undefined;
  /** Nothing in the line expires before this. */
  floor: number;
  alarm: Subscription | undefined;
}

const LONGEST_ALARM = 2 ** 31 - 1;

/**
 * Any number of deadlines on one real timer per distinct delay. Starting and stopping are O(1) and
 * allocate nothing. Time is RxJS's, so `TestScheduler` makes it virtual.
 */
export class Timers<T extends Timed> {
  private readonly lines = new Map<number, Line>();
  private readonly lifetime: Subscription;
  private readonly expire: (item: T) => void;

  constructor(lifetime: Subscription, expire: (item: T) => void) {
    this.lifetime = lifetime;
    this.expire = expire;
    lifetime.add(() => this.lines.forEach((line) => line.alarm?.unsubscribe()));
  }

  /** Starts or restarts an item's wait. `delay` may be `Infinity`. */
  start(item: T, delay: number, now: number = asyncScheduler.now()): void {
    this.stop(item);
    let line = this.lines.get(delay);
    if (!line) {
      line = { delay, first: undefined, last: undefined, floor: -Infinity, alarm: undefined };
      this.lines.set(delay, line);
    }
    item.due = now + delay;
    item.line = line;
    item.earlier = line.last;
    if (line.last) line.last.later = item;
    else line.first = item;
    line.last = item;
    if (!line.alarm) this.arm(line, Math.max(0, item.due - asyncScheduler.now()));
  }

  stop(item: T): void {
    const { line, earlier, later } = item;
    if (!line) return;
    if (earlier) earlier.later = later;
    else line.first = later;
    if (later) later.earlier = earlier;
    else line.last = earlier;
    item.line = item.earlier = item.later = undefined;
  }

  /** Stops an item. If it was the oldest, the rest may have queued behind it, and start afresh. */
  stopInTurn(item: T): void {
    const { line } = item;
    if (line?.first === item && item.later) line.floor = asyncScheduler.now() + line.delay;
    this.stop(item);
  }

  items(): T[] {
    const items: T[] = [];
    for (const line of this.lines.values()) {
      for (let item = line.first; item; item = item.later) items.push(item as T);
    }
    return items;
  }

  private arm(line: Line, delay: number): void {
    if (delay === Infinity || this.lifetime.closed) return;
    line.alarm = asyncScheduler.schedule(() => this.ring(line), Math.min(delay, LONGEST_ALARM));
  }

  private ring(line: Line): void {
    const now = asyncScheduler.now();
    // An item that is started again from `expire` waits for the next ring, even with no delay.
    const last = line.last;
    for (let item = line.first; item && Math.max(item.due, line.floor) <= now; item = line.first) {
      this.stop(item as T);
      this.expire(item as T);
      if (item === last || this.lifetime.closed) break;
    }
    line.alarm = undefined;
    if (line.first) this.arm(line, Math.max(line.first.due, line.floor, now) - now);
  }
}
