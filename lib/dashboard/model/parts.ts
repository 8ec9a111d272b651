import type { ComponentDescription, Description } from '../../graph/description.ts';
import type { ComponentMetrics, TaskMetrics } from '../../runtime/metrics.ts';
import { most, sum } from './format.ts';
import type { Rates, Reading } from './trend.ts';

export interface TaskPart extends TaskMetrics {
  /** Tuples received per second. */
  readonly rate: number;
  /** The milliseconds for which it has held tuples and finished none. */
  readonly stall: number;
}

/** All that a reading says of one component. */
export interface Part {
  readonly id: string;
  readonly index: number;
  readonly kind: ComponentDescription['kind'];
  readonly figures: ComponentMetrics;
  readonly rates: Rates;
  readonly tasks: readonly TaskPart[];
  /** Tuples that wait before its groupings for a task with room. */
  readonly waiting: number;
  /** The busiest task's rate over the mean, so 1 is even. Absent with too few tuples to tell. */
  readonly skew: number | undefined;
}

/** With fewer tuples than this for each task, chance alone makes a skew. */
const ENOUGH = 10;

export function partsOf({ components }: Description, reading: Reading): Part[] {
  const { metrics } = reading;
  const all = metrics.tasks.map((task, index) => ({
    ...task,
    rate: reading.tasks[index]!,
    stall: reading.stalls[index]!,
  }));
  const waiting = new Map<string, number>();
  for (const edge of metrics.edges)
    waiting.set(edge.to, (waiting.get(edge.to) ?? 0) + edge.waiting);
  let start = 0;
  return components.map(({ id, kind, tasks: count }, index) => {
    const tasks = all.slice(start, (start += count));
    const rates = tasks.map(({ rate }) => rate);
    const mean = sum(rates) / count;
    return {
      id,
      index,
      kind,
      tasks,
      waiting: waiting.get(id) ?? 0,
      figures: metrics.components[index]!,
      rates: reading.components[index]!,
      skew: count > 1 && mean * reading.span >= ENOUGH ? most(rates) / mean : undefined,
    };
  });
}
