import { messageOf, show } from '../errors/show.ts';
import { isStormError } from '../errors/storm-error.ts';
import type { Incident } from '../tuple/task.ts';

/** Totals since the start of the run. */
export interface Counts {
  /** Tuples that reached a bolt, or values that a spout read. */
  received: number;
  emitted: number;
  /** Tuples that a bolt finished, or trees of a spout that did. */
  acked: number;
  /** Failed attempts of a bolt, or trees of a spout that had a dead letter. */
  failed: number;
  retried: number;
  timedOut: number;
  deadLettered: number;
}

/** A failed attempt, with its value and error as text. */
export interface IncidentReport {
  /** Milliseconds since the epoch. */
  readonly time: number;
  readonly component: string;
  readonly fate: Incident['fate'];
  readonly attempts: number;
  readonly value: string;
  readonly error: string;
  readonly code?: string;
}

const LATENCIES_KEPT = 256;
const FEW = 64;
const MAX_STRIDE = 1021;
/** A task is timed about once in this many milliseconds of its work. */
const SAMPLE_EVERY = 0.5;
/** The most failures that one stage, or a whole run, remembers of each fate. */
export const INCIDENTS_KEPT = 25;

export function noCounts(): Counts {
  return { received: 0, emitted: 0, acked: 0, failed: 0, retried: 0, timedOut: 0, deadLettered: 0 };
}

/** One task's figures. It counts every tuple, but reads the clock for only a sample. */
export class Meter implements Counts {
  received = 0;
  emitted = 0;
  acked = 0;
  failed = 0;
  retried = 0;
  timedOut = 0;
  deadLettered = 0;
  /** An estimate of the milliseconds for which the task has been at work. */
  busy = 0;
  /** Tuples until the next one is timed. */
  countdown = 1;
  /** Whether a tuple is being timed, and the milliseconds that it has spent downstream of the task. */
  timing = false;
  downstream = 0;
  private latencies: number[] = [];
  private stride = 1;
  private next = 0;
  private asynchronous = false;
  private incidents: [time: number, incident: Incident][] = [];

  /** Takes a timed tuple's `own` share of the `total` that it kept the thread for. */
  timed(own: number, total: number): void {
    this.busy += own * this.stride;
    if (!this.asynchronous) this.latency(own);
    this.countdown = this.stride = Math.min(
      this.stride * 2 + 1,
      MAX_STRIDE,
      Math.ceil(SAMPLE_EVERY / total),
    );
  }

  called(duration: number, work: number): void {
    this.asynchronous = true;
    this.busy += work;
    this.latency(duration);
  }

  latency(duration: number): void {
    this.latencies[this.next] = duration;
    this.next = (this.next + 1) % LATENCIES_KEPT;
  }

  /** Whether too few latencies have been taken since the last sample to skip any tuple. */
  get hungry(): boolean {
    return this.latencies.length < FEW;
  }

  takeLatencies(): number[] {
    const taken = this.latencies;
    this.latencies = [];
    this.next = 0;
    this.countdown = this.stride = 1;
    return taken;
  }

  incident(incident: Incident): void {
    const { fate, error } = incident;
    this.failed++;
    if (fate === 'retry') this.retried++;
    if (fate === 'dead') this.deadLettered++;
    if (isStormError(error) && error.code === 'TIMEOUT') this.timedOut++;
    this.incidents.push([Date.now(), incident]);
    if (this.incidents.length > 8 * INCIDENTS_KEPT)
      this.incidents = latestOfEachFate(this.incidents, ([, each]) => each);
  }

  /** The latest incidents since the last call. */
  takeIncidents(): IncidentReport[] {
    const latest = latestOfEachFate(this.incidents.splice(0), ([, each]) => each);
    return latest.map(([time, { bolt, fate, attempts, input, error }]) => {
      const code: unknown = Object(error).code;
      const text = { value: show(input), error: messageOf(error).slice(0, 1000) };
      return {
        time,
        component: bolt,
        fate,
        attempts,
        ...text,
        ...(typeof code === 'string' && { code }),
      };
    });
  }
}

/** So that a flood of retries does not push the dead letters out. */
export function latestOfEachFate<T>(
  items: readonly T[],
  of: (item: T) => Pick<Incident, 'fate'>,
): T[] {
  const room = { retry: INCIDENTS_KEPT, dead: INCIDENTS_KEPT, fatal: INCIDENTS_KEPT };
  return items
    .toReversed()
    .filter((item) => room[of(item).fate]-- > 0)
    .reverse();
}
