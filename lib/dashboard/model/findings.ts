import type { Metrics } from '../../runtime/metrics.ts';
import { duration, most, percent, plural, sum, whole } from './format.ts';
import type { Part } from './parts.ts';
import { isOver } from './trend.ts';

/** Something about a bolt that deserves a look. */
export interface Finding {
  readonly kind: 'stuck' | 'timeouts' | 'bottleneck' | 'skew';
  readonly component: string;
  readonly text: string;
}

const SATURATED = 0.8;
const STALLED = 5000;
export const SKEWED = 1.5;
/** A call of fewer milliseconds than this is computing, so it takes its thread from other tasks. */
const COMPUTING = 0.5;

/** The most urgent first. */
export function findingsOf(parts: readonly Part[], metrics: Metrics): Finding[] {
  const bolts = parts.filter(({ kind }) => kind === 'bolt');
  const running = isOver(metrics.status) ? [] : bolts;
  return [
    ...running.flatMap(stuck),
    ...bolts.flatMap(timeouts),
    ...bottleneck(running, metrics.plan.workers.length),
    ...bolts.flatMap((bolt) => skew(bolt, metrics)),
  ];
}

function stuck({ id, tasks, waiting }: Part): Finding[] {
  const stalled = tasks.filter(({ stall }) => stall >= STALLED);
  if (stalled.length === 0) return [];
  const who = stalled.length === 1 ? `Task ${stalled[0]!.taskId}` : plural(stalled.length, 'task');
  const time = duration(most(stalled.map(({ stall }) => stall)));
  const held = plural(sum(stalled.map(({ pending }) => pending)), 'tuple');
  const behind = waiting > 0 ? ` and ${whole(waiting)} more waiting` : '';
  const text = `${who} finished nothing in the last ${time}, with ${held} pending${behind}.`;
  return [{ kind: 'stuck', component: id, text }];
}

function timeouts({ id, figures }: Part): Finding[] {
  if (figures.timedOut === 0) return [];
  const text = `${plural(figures.timedOut, 'attempt')} timed out here since the start.`;
  return [{ kind: 'timeouts', component: id, text }];
}

/** A task that is never idle, or else the bolt that takes most of threads that seldom are. */
function bottleneck(bolts: readonly Part[], workers: number): Finding[] {
  const saturated = bolts.filter(({ figures }) => figures.capacity >= SATURATED);
  const backlog = ({ figures, waiting }: Part): number => figures.pending + waiting;
  const slowest = highest(saturated, (bolt) => backlog(bolt) + bolt.figures.capacity);
  if (slowest) {
    const queue = backlog(slowest) > 0 ? `, with a backlog of ${whole(backlog(slowest))}` : '';
    const text = `Its busiest task works ${percent(slowest.figures.capacity)} of the time${queue}.`;
    return [{ kind: 'bottleneck', component: slowest.id, text }];
  }
  const cpu = ({ tasks }: Part): number =>
    sum(tasks.map(({ capacity, latency }) => (latency.p50 < COMPUTING ? capacity : 0)));
  const total = sum(bolts.map(cpu));
  if (total < workers / 2) return [];
  const heaviest = highest(bolts, cpu)!;
  const text = `The threads are busy computing, and it does ${percent(cpu(heaviest) / total)} of the bolts' work.`;
  return [{ kind: 'bottleneck', component: heaviest.id, text }];
}

function skew({ id, skew: ratio = 1, tasks, rates }: Part, { edges }: Metrics): Finding[] {
  const meant = edges.some(({ to, grouping }) => to === id && grouping === 'global');
  if (ratio < SKEWED || meant) return [];
  const { taskId, rate } = highest(tasks, (task) => task.rate)!;
  const text = `Task ${taskId} gets ${percent(rate / rates.received)} of the tuples, ${ratio.toFixed(1)}× an even share.`;
  return [{ kind: 'skew', component: id, text }];
}

function highest<T>(items: readonly T[], score: (item: T) => number): T | undefined {
  return items.toSorted((a, b) => score(b) - score(a))[0];
}
