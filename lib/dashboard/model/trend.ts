import type { Description } from '../../graph/description.ts';
import type { Figures, Metrics, RunStatus } from '../../runtime/metrics.ts';

/** Per second. */
export interface Rates {
  readonly received: number;
  readonly acked: number;
  readonly failed: number;
}

/** A sample with what only its forerunners can tell. The lists are in the order of its own. */
export interface Reading {
  readonly metrics: Metrics;
  /** The seconds that the rates are taken over: the last few, or all of a run that has ended. */
  readonly span: number;
  readonly components: readonly Rates[];
  readonly tasks: readonly number[];
  readonly edges: readonly number[];
  /** For each task, the milliseconds for which it has held tuples and finished none. */
  readonly stalls: readonly number[];
  /** What ended a run that has failed. */
  readonly failure?: { readonly message: string; readonly code?: string };
}

/** One moment of the charts. The lists have one entry for each component. */
export interface Point {
  readonly time: number;
  readonly acked: readonly number[];
  readonly failed: readonly number[];
  readonly p50: readonly number[];
  readonly p99: readonly number[];
}

/** What the server sends a page. Only the first has the description. */
export interface Update {
  readonly description?: Description;
  readonly reading: Reading;
  readonly points: readonly Point[];
}

export const POINTS_KEPT = 600;
const RATE_SPAN = 3000;
/** Samples that come closer together than this make no point of their own. */
const POINT_GAP = 200;

export function isOver(status: RunStatus): boolean {
  return status === 'finished' || status === 'killed' || status === 'failed';
}

/** Turns a run's totals into rates and a bounded history. */
export class Trend {
  points: readonly Point[] = [];
  /** The samples that made the points of the last `RATE_SPAN`, and one before them. */
  private readonly recent: Metrics[] = [];
  private readonly progress = new Map<number, { acked: number; time: number }>();

  add(metrics: Metrics): Reading {
    const { recent } = this;
    const last = recent.at(-1);
    if (!last || metrics.time - last.time >= POINT_GAP) {
      if (last) this.points = [...this.points.slice(1 - POINTS_KEPT), pointOf(last, metrics)];
      recent.push(metrics);
    }
    while (recent.length > 2 && metrics.time - recent[1]!.time >= RATE_SPAN) recent.shift();
    const before = isOver(metrics.status) || !last ? undefined : recent[0];
    return { metrics, ...ratesBetween(before, metrics), stalls: this.stalls(metrics) };
  }

  private stalls({ tasks, time }: Metrics): number[] {
    return tasks.map(({ taskId, acked, pending }) => {
      if (pending === 0) this.progress.delete(taskId);
      else if (this.progress.get(taskId)?.acked !== acked)
        this.progress.set(taskId, { acked, time });
      return time - (this.progress.get(taskId)?.time ?? time);
    });
  }
}

/** Without `before`, since the start of the run. */
function ratesBetween(
  before: Metrics | undefined,
  after: Metrics,
): Omit<Reading, 'metrics' | 'stalls'> {
  const span = (after.uptime - (before?.uptime ?? 0)) / 1000;
  const rate = (now: number, then = 0): number => (span > 0 ? Math.max(0, now - then) / span : 0);
  const rates = (now: Figures, then: Figures | undefined): Rates => ({
    received: rate(now.received, then?.received),
    acked: rate(now.acked, then?.acked),
    failed: rate(now.failed, then?.failed),
  });
  return {
    span,
    components: after.components.map((now, index) => rates(now, before?.components[index])),
    tasks: after.tasks.map((now, index) => rate(now.received, before?.tasks[index]?.received)),
    edges: after.edges.map((now, index) =>
      rate(now.transferred, before?.edges[index]?.transferred),
    ),
  };
}

function pointOf(before: Metrics, after: Metrics): Point {
  const { components } = ratesBetween(before, after);
  const short = (value: number): number => Number(value.toPrecision(4));
  // Latencies outlive the work that they measured, so an idle component's are left out.
  const latencies = (name: 'p50' | 'p99'): number[] =>
    after.components.map(({ latency }, index) =>
      components[index]!.acked + components[index]!.failed > 0 ? short(latency[name]) : 0,
    );
  return {
    time: after.time,
    acked: components.map(({ acked }) => short(acked)),
    failed: components.map(({ failed }) => short(failed)),
    p50: latencies('p50'),
    p99: latencies('p99'),
  };
}
