import { asyncScheduler, type Subscription } from 'rxjs';
import type { WatchedSpout } from '../tuple/flow.ts';
import type { Board, Report } from './report.ts';

/** A spout looks around after this many trees, and may be `MAX_LEAD` such strides ahead. */
const STRIDE = 1024;
const MAX_LEAD = 32;
/** Event time that runs this many times faster than the clock is history being read, not news. */
const HISTORY = 2;
/** Milliseconds over which another spout's speed is judged, and between looks during a pause. */
const PERIOD = 500;
const POLL = 2;

/** A spout had reached the event time `head` at the moment `at`. */
interface Sighting {
  readonly head: number;
  readonly at: number;
}

const readsHistory = (from: Sighting, to: Sighting): boolean =>
  to.head - from.head > HISTORY * (to.at - from.at);

/**
 * Keeps a spout that reads history from running far ahead of another that does, since all that it
 * read meanwhile would stay in open windows. It waits only for a spout that is catching up now, so
 * neither a live, silent or stuck input nor a cycle of waits can hold it for long.
 */
export class Alignment {
  private readonly spout: WatchedSpout;
  private readonly own: Report;
  private readonly board: Board;
  /** By clock, where this spout was after each of its last strides. Pauses take no time here. */
  private readonly trail = new Map<string, Sighting[]>();
  /** By spout and clock, two sightings, of which the first is at least a period old if any is. */
  private readonly others = new Map<string, readonly [Sighting, Sighting]>();
  private countdown = STRIDE;
  private timePaused = 0;
  private alarm: Subscription | undefined;

  constructor(spout: WatchedSpout, own: Report, board: Board) {
    this.spout = spout;
    this.own = own;
    this.board = board;
    spout.lifetime.add(() => this.alarm?.unsubscribe());
  }

  /** Call for each tree. */
  step(): void {
    if (--this.countdown > 0) return;
    this.countdown = STRIDE;
    const now = asyncScheduler.now();
    for (const [clock, head] of headsOf(this.own)) {
      const trail = this.trail.get(clock) ?? [];
      this.trail.set(clock, [...trail.slice(-MAX_LEAD), { head, at: now - this.timePaused }]);
    }
    if (this.alarm || !this.isAhead()) return;
    this.spout.pause(true);
    this.wait(now);
  }

  private wait(since: number): void {
    this.alarm = asyncScheduler.schedule(() => {
      if (this.isAhead()) return this.wait(since);
      this.alarm = undefined;
      this.timePaused += asyncScheduler.now() - since;
      this.spout.pause(false);
    }, POLL);
  }

  private isAhead(): boolean {
    const at = asyncScheduler.now();
    let ahead = false;
    for (const other of this.board.all()) {
      if (other === this.own || other.ended || other.promised || other.stray) continue;
      for (const [clock, head] of headsOf(other)) {
        const trail = this.trail.get(clock);
        if (!trail) continue;
        const catchingUp = this.isCatchingUp(`${other.id} ${clock}`, { head, at });
        const farBehind = trail.length > MAX_LEAD && head < trail[0]!.head;
        ahead ||= catchingUp && farBehind && readsHistory(trail[0]!, trail.at(-1)!);
      }
    }
    return ahead;
  }

  private isCatchingUp(name: string, now: Sighting): boolean {
    let [older, newer] = this.others.get(name) ?? [now, now];
    if (now.at - newer.at >= PERIOD) [older, newer] = [newer, now];
    this.others.set(name, [older, newer]);
    return readsHistory(older, now);
  }
}

/** By clock, the latest time that a spout has read, whether or not all before it is done. */
function headsOf({ lanes }: Report): Map<string, number> {
  const heads = new Map<string, number>();
  for (const { marks, ended } of lanes.values()) {
    if (ended) continue;
    for (const [clock, { head }] of marks)
      heads.set(clock, Math.max(head, heads.get(clock) ?? head));
  }
  return heads;
}
