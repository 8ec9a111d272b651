import type { Metrics, TaskMetrics } from '../runtime/metrics.ts';

type Sample = readonly [labels: Readonly<Record<string, string | number>>, value?: number];
type Family = readonly [name: string, help: string, samples: readonly Sample[], type?: string];

const BY_TASK: readonly [name: string, help: string, (task: TaskMetrics) => number | undefined][] =
  [
    [
      'received_total',
      'Tuples that reached a bolt, or values that a spout read.',
      (t) => t.received,
    ],
    ['emitted_total', 'Tuples emitted.', (t) => t.emitted],
    ['acked_total', 'Tuples that a bolt finished, or trees of a spout that did.', (t) => t.acked],
    ['failed_total', 'Failed attempts of a bolt, or failed trees of a spout.', (t) => t.failed],
    ['retried_total', 'Failed attempts that were retried.', (t) => t.retried],
    ['timed_out_total', 'Attempts that timed out.', (t) => t.timedOut],
    ['dead_lettered_total', 'Tuples that ran out of retries.', (t) => t.deadLettered],
    ['pending', 'Tuples that a bolt holds, or open trees of a spout.', (t) => t.pending],
    ['state_keys', 'Keys that have state.', (t) => t.keys],
    ['lag', "Values that a spout's source holds unread.", (t) => t.lag],
    ['capacity_ratio', 'The share of recent time that the task was at work.', (t) => t.capacity],
  ];
const QUANTILES = [
  ['p50', 0.5],
  ['p95', 0.95],
  ['p99', 0.99],
] as const;

/** Metrics in Prometheus's text format, for an app that serves its own `/metrics`. */
export function toPrometheus(metrics: Metrics): string {
  return families(metrics)
    .flatMap(([suffix, help, samples, type = suffix.endsWith('_total') ? 'counter' : 'gauge']) => {
      const name = `rxstorm_${suffix}`;
      const lines = samples
        .filter(([, value]) => value !== undefined)
        .map(([labels, value]) => {
          const pairs = Object.entries({ topology: metrics.name, ...labels });
          return `${name}{${pairs.map(label).join(',')}} ${String(value).replace('Infinity', 'Inf')}\n`;
        });
      return lines.length > 0 ? [`# HELP ${name} ${help}\n# TYPE ${name} ${type}\n`, ...lines] : [];
    })
    .join('');
}

function label([name, value]: [string, string | number]): string {
  return `${name}="${String(value).replace(/[\\"]/g, '\\$&').replaceAll('\n', '\\n')}"`;
}

function families(metrics: Metrics): Family[] {
  const { tasks, components, checkpoint } = metrics;
  const one = (value: number | undefined): Sample[] => [[{}, value]];
  return [
    [
      'status',
      'Always 1, with the status of the run as a label.',
      [[{ status: metrics.status }, 1]],
    ],
    ['uptime_seconds', 'Time since the run started.', one(metrics.uptime / 1000)],
    ['workers', 'Workers in the plan.', one(metrics.plan.workers.length)],
    ['worker_restarts_total', 'Workers that have been replaced.', one(metrics.restarts)],
    ...BY_TASK.map(([name, help, of]): Family => [
      name,
      help,
      tasks.map((task) => [{ component: task.component, task: task.taskId }, of(task)]),
    ]),
    [
      'latency_seconds',
      "A bolt's own work on a tuple, or the time from a spout's emit to its ack.",
      components.flatMap(({ component, latency }) =>
        QUANTILES.map(([name, quantile]): Sample => [
          { component, quantile },
          latency[name] / 1000,
        ]),
      ),
      'summary',
    ],
    [
      'events_total',
      'What particular operators count, such as late tuples.',
      components.flatMap(({ component, counters }) =>
        Object.entries(counters).map(([event, count]): Sample => [{ component, event }, count]),
      ),
    ],
    ['transferred_total', 'Tuples delivered along an edge.', byEdge(metrics, 'transferred')],
    ['waiting', 'Tuples that wait on an edge for a task with room.', byEdge(metrics, 'waiting')],
    ['checkpoints_total', 'Checkpoints stored.', one(checkpoint?.count)],
    [
      'checkpoint_timestamp_seconds',
      'When the last checkpoint was stored.',
      one(checkpoint && checkpoint.time / 1000),
    ],
    [
      'checkpoint_duration_seconds',
      'How long the last checkpoint took.',
      one(checkpoint && checkpoint.duration / 1000),
    ],
    ['checkpoint_changed_keys', 'Keys in the last checkpoint.', one(checkpoint?.changedKeys)],
  ];
}

/** A bolt may read one stream twice, and two series may not have the same labels. */
function byEdge({ edges }: Metrics, figure: 'transferred' | 'waiting'): Sample[] {
  const merged = new Map<string, Sample>();
  for (const { from, stream, to, grouping, [figure]: count } of edges) {
    const labels = { from, stream, to, grouping };
    const id = JSON.stringify(labels);
    merged.set(id, [labels, (merged.get(id)?.[1] ?? 0) + count]);
  }
  return [...merged.values()];
}
