import { asyncScheduler, type Subscription } from 'rxjs';
import { findFeeders, type ClockSite } from './feeders.ts';
import type { Lane, Report } from './report.ts';

/** A lane is idle once this many looks, over one `idleTimeout`, have found it waiting. */
const LOOKS = 4;
const LONGEST_ALARM = 2 ** 31 - 1;

/** Whether a lane has shown any sign of life lately. */
interface Vigil {
  beats: number;
  looks: number;
}

interface Input {
  readonly report: Report;
  readonly lane: Lane;
  readonly vigil: Vigil;
}

/** The tasks of one window or join upstream, or one task of a spout. */
interface Group {
  readonly reports: Report[];
  readonly inputs: Input[];
}

export interface ClockListener {
  /** The clock's `time` or `quiet` has changed. */
  onClock(clock: Clock): void;
}

/**
 * The event time of one stage on one worker: the least time of its inputs, leaving out those that
 * are idle or have ended. With none left, it is the greatest. It never falls.
 */
export class Clock {
  readonly id: string;
  readonly listeners = new Set<ClockListener>();
  time = -Infinity;
  /** Every input is idle or has ended. */
  quiet = false;
  /** Its only input is one lane of a spout, so a stamp that closes no window tells it nothing. */
  sole = false;
  /** A window or join feeds it. */
  chained = false;
  /** The least time of a live input. An input that is above it can rise to no effect. */
  low = -Infinity;
  private high = -Infinity;
  private readonly site: ClockSite;
  private readonly idleTimeout: number;
  private readonly onLook: () => void;
  private readonly vigils = new Map<string, Vigil>();
  private groups: Group[] = [];
  private complete = false;
  private joined = false;
  /** Some input is waiting and not yet idle. */
  private fading = false;
  private alarm: Subscription | undefined;

  constructor(site: ClockSite, idleTimeout: number, onLook: () => void) {
    this.id = site.id;
    this.site = site;
    this.idleTimeout = idleTimeout;
    this.onLook = onLook;
  }

  /** Picks its inputs from all the reports of the run. */
  rewire(all: Report[]): void {
    const { reports, complete } = findFeeders(this.site, all);
    const groups = new Map<string, Group>();
    for (const report of reports) {
      const name = report.promised?.stage ?? report.id;
      const group = groups.get(name) ?? { reports: [], inputs: [] };
      groups.set(name, group);
      group.reports.push(report);
      for (const [partition, lane] of report.lanes) {
        const id = `${report.id} ${partition}`;
        const vigil = this.vigils.get(id) ?? { beats: 0, looks: 0 };
        this.vigils.set(id, vigil);
        group.inputs.push({ report, lane, vigil });
      }
    }
    this.groups = [...groups.values()];
    this.complete = complete && reports.length > 0;
    this.chained = reports.some((report) => report.promised);
    this.sole = complete && !this.chained && reports.length === 1 && reports[0]!.lanes.size === 1;
  }

  /** Brings `time` up to date, and tells the listeners if it has moved. */
  measure(): void {
    if (!this.complete) return;
    this.low = Infinity;
    this.high = -Infinity;
    this.fading = false;
    for (const group of this.groups) {
      if (group.reports[0]!.promised && this.weighPromises(group)) continue;
      for (const input of group.inputs) this.weighLane(input);
    }
    if (this.fading && !this.alarm && this.idleTimeout < Infinity) {
      const delay = Math.min(this.idleTimeout / LOOKS, LONGEST_ALARM);
      this.alarm = asyncScheduler.schedule(() => this.look(), delay);
    }
    const quiet = this.low === Infinity;
    const time = Math.max(this.time, quiet ? this.high : this.low);
    if (time === this.time && quiet === this.quiet && !this.joined) return;
    this.joined = false;
    this.time = time;
    this.quiet = quiet;
    for (const listener of this.listeners) listener.onClock(this);
  }

  /** Its first call comes with the next measure, since a task that has moved here may be behind. */
  add(listener: ClockListener): void {
    this.listeners.add(listener);
    this.joined = true;
  }

  stop(): void {
    this.complete = false;
    this.alarm?.unsubscribe();
  }

  private weigh(time: number, live: boolean): void {
    if (live && time < this.low) this.low = time;
    if (time > this.high) this.high = time;
  }

  private weighLane({ report, lane, vigil }: Input): void {
    const idle = lane.waiting && vigil.looks >= LOOKS && vigil.beats === this.beats(lane);
    const live = !idle && !report.ended && !lane.ended;
    if (live && lane.waiting) this.fading = true;
    this.weigh(lane.marks.get(this.id)?.time ?? -Infinity, live);
  }

  /**
   * Results that are stamped with their windows' bounds need not be waited for: the stage knows the
   * bounds of those to come, even in a task that has none. Returns false for any other results.
   */
  private weighPromises({ reports, inputs }: Group): boolean {
    let reach = -1;
    let next = Infinity;
    let live = false;
    for (const { promised, ended } of reports) {
      reach = Math.max(reach, promised!.reach.get(this.id) ?? -1);
      if (ended) continue;
      next = Math.min(next, promised!.next);
      live ||= !promised!.quiet;
    }
    if (reach === Infinity) return false;
    if (next < Infinity) this.weigh(reach < 0 ? -Infinity : next - reach, live);
    else for (const input of inputs) this.weighLane(input);
    return true;
  }

  private beats(lane: Lane): number {
    return this.sole ? lane.opened : (lane.marks.get(this.id)?.beats ?? 0);
  }

  private look(): void {
    this.alarm = undefined;
    for (const { lane, vigil } of this.groups.flatMap((group) => group.inputs)) {
      const beats = this.beats(lane);
      if (beats !== vigil.beats) vigil.looks = 0;
      else if (lane.waiting) vigil.looks++;
      vigil.beats = beats;
    }
    this.onLook();
  }
}
