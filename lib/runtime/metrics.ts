import type { Description, EdgeDescription } from '../graph/description.ts';
import { taskIds } from '../graph/graph.ts';
import type { Plan } from '../graph/plan.ts';
import { latestOfEachFate, noCounts, type Counts, type IncidentReport } from './meter.ts';

export type RunStatus =
  | 'starting'
  | 'active'
  | 'inactive'
  | 'rebalancing'
  | 'recovering'
  | 'stopping'
  | 'finished'
  | 'killed'
  | 'failed';

/** Milliseconds, over recent samples: of a bolt's own work, or from a spout's emit to its ack. */
export interface Latency {
  readonly p50: number;
  readonly p95: number;
  readonly p99: number;
}

export interface Figures extends Readonly<Counts> {
  /** Tuples that a bolt holds, or open trees of a spout. */
  readonly pending: number;
  /** Keys that have state. */
  readonly keys: number;
  /** Values that a spout's source holds unread, if it can tell. */
  readonly lag?: number;
  /** The share of recent time that a bolt's task was at work, from 0 to 1; for a component, its busiest task's. */
  readonly capacity: number;
  readonly latency: Latency;
  /** Counts of particular operators, such as `late`. */
  readonly counters: Readonly<Record<string, number>>;
}

export interface TaskMetrics extends Figures {
  readonly component: string;
  readonly taskId: number;
  readonly taskIndex: number;
}

export interface ComponentMetrics extends Figures {
  readonly component: string;
}

export interface CheckpointMetrics {
  /** Checkpoints stored in this run. */
  readonly count: number;
  /** When the last one was stored, in milliseconds since the epoch. */
  readonly time: number;
  readonly duration: number;
  readonly changedKeys: number;
}

export interface Metrics {
  readonly name: string;
  readonly status: RunStatus;
  /** Milliseconds since the epoch, and since the start of the run. */
  readonly time: number;
  readonly uptime: number;
  readonly plan: Plan;
  readonly components: readonly ComponentMetrics[];
  readonly tasks: readonly TaskMetrics[];
  readonly edges: readonly (EdgeDescription & {
    /** Tuples that have reached the bolt. */
    readonly transferred: number;
    /** Tuples that wait before the grouping for a task with room. */
    readonly waiting: number;
  })[];
  /** The latest failed attempts and dead letters, oldest first. */
  readonly incidents: readonly IncidentReport[];
  /** Workers that have been replaced. */
  readonly restarts: number;
  readonly checkpoint?: CheckpointMetrics;
}

/** What a worker reports of one task. Counts and `busy` are what it has added since it last did. */
export interface TaskSample {
  readonly taskId: number;
  readonly counts: Counts;
  readonly counters: Record<string, number>;
  readonly busy: number;
  readonly pending: number;
  readonly keys: number;
  readonly lag: number | undefined;
  readonly latencies: readonly number[];
}

export interface WorkerSample {
  readonly tasks: readonly TaskSample[];
  /** Tuples received on each edge since the last sample. */
  readonly transferred: readonly number[];
  readonly waiting: readonly number[];
  readonly peer: number;
  readonly incidents: readonly IncidentReport[];
}

interface Total extends Omit<TaskSample, 'taskId' | 'busy'> {
  /** The work since `since`, and the capacity of the period before that. */
  readonly busy: number;
  readonly capacity: number;
}

/** Capacity over a shorter time than this is mostly noise. */
const CAPACITY_PERIOD = 500;

/** Adds up workers' samples, so that totals outlive a task's move or a worker's death. */
export class Ledger {
  private readonly description: Description;
  private readonly totals = new Map<number, Total>();
  private readonly transferred: number[];
  /** By peer, then by edge. */
  private readonly waiting = new Map<number, readonly number[]>();
  private incidents: IncidentReport[] = [];
  private since = performance.now();

  constructor(description: Description) {
    this.description = description;
    this.transferred = description.edges.map(() => 0);
  }

  add({ peer, tasks, transferred, waiting, incidents }: WorkerSample): void {
    this.waiting.set(peer, waiting);
    for (const sample of tasks) {
      const before = this.totals.get(sample.taskId) ?? EMPTY;
      this.totals.set(sample.taskId, {
        ...sample,
        counts: sum([before.counts, sample.counts]),
        counters: sum([before.counters, sample.counters]),
        busy: before.busy + sample.busy,
        capacity: before.capacity,
        latencies: sample.latencies.length > 0 ? sample.latencies : before.latencies,
      });
    }
    transferred.forEach((count, edge) => (this.transferred[edge]! += count));
    const all = [...this.incidents, ...incidents].sort((a, b) => a.time - b.time);
    this.incidents = latestOfEachFate(all, (incident) => incident);
  }

  report(): Pick<Metrics, 'components' | 'tasks' | 'edges' | 'incidents'> {
    this.updateCapacity();
    const components: ComponentMetrics[] = [];
    const tasks: TaskMetrics[] = [];
    for (const component of this.description.components) {
      const totals = taskIds(component).map((taskId, taskIndex) => {
        const total = this.totals.get(taskId) ?? EMPTY;
        tasks.push({
          component: component.id,
          taskId,
          taskIndex,
          ...figures([total], component.kind),
        });
        return total;
      });
      components.push({ component: component.id, ...figures(totals, component.kind) });
    }
    const edges = this.description.edges.map((edge, index) => ({
      ...edge,
      transferred: this.transferred[index]!,
      waiting: [...this.waiting.values()].reduce((total, each) => total + (each[index] ?? 0), 0),
    }));
    return { components, tasks, edges, incidents: this.incidents };
  }

  private updateCapacity(): void {
    const elapsed = performance.now() - this.since;
    const full = elapsed >= CAPACITY_PERIOD;
    if (full) this.since += elapsed;
    for (const [taskId, total] of this.totals) {
      if (!full && total.capacity > 0) continue;
      const capacity = Math.min(1, total.busy / Math.max(elapsed, 1));
      this.totals.set(taskId, { ...total, capacity, busy: full ? 0 : total.busy });
    }
  }
}

const EMPTY: Total = {
  counts: /* @__PURE__ */ noCounts(),
  counters: {},
  busy: 0,
  capacity: 0,
  pending: 0,
  keys: 0,
  lag: undefined,
  latencies: [],
};

function sum<R extends object>(records: readonly R[]): R {
  const total: Record<string, number> = {};
  for (const record of records) {
    for (const [name, count] of Object.entries(record)) total[name] = (total[name] ?? 0) + count;
  }
  return total as R;
}

function figures(totals: readonly Total[], kind: string): Figures {
  const counts = sum(totals.map((total) => total.counts));
  const { pending, keys, lag } = sum(
    totals.map(({ pending, keys, lag = 0 }) => ({ pending, keys, lag })),
  );
  const sorted = Float64Array.from(totals.flatMap((total) => total.latencies)).sort();
  const at = (share: number): number => sorted[Math.floor(share * sorted.length)] ?? 0;
  return {
    ...counts,
    // A bolt's synchronous acks are not counted one by one: they are all that it no longer holds.
    ...(kind === 'bolt' && {
      acked: Math.max(0, counts.received - pending - (counts.failed - counts.retried)),
    }),
    pending,
    keys,
    ...(totals.some((total) => total.lag !== undefined) && { lag }),
    capacity: totals.reduce((most, total) => Math.max(most, total.capacity), 0),
    latency: { p50: at(0.5), p95: at(0.95), p99: at(0.99) },
    counters: sum(totals.map((total) => total.counters)),
  };
}
