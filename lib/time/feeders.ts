import type { Host } from '../tuple/task.ts';
import type { Report } from './report.ts';

export interface ClockSite {
  readonly id: string;
  /** Empty in a pipe. */
  readonly component: string;
  readonly upstream: Host['upstream'];
}

export interface Feeders {
  readonly reports: readonly Report[];
  /** Whether every task that should report has done so. */
  readonly complete: boolean;
}

/**
 * The origins of the trees that reach a clock. A window or join ends the trees of its input and
 * starts its own, so the search upstream stops there.
 */
export function findFeeders({ id, component, upstream }: ClockSite, all: Report[]): Feeders {
  const reports: Report[] = [];
  let complete = true;
  const take = (name: string, found: Report[]): void => {
    reports.push(...found);
    const tasks = new Set(found.map((report) => report.task));
    if (tasks.size < (upstream?.get(name)?.tasks ?? 0)) complete = false;
  };
  const own = all.filter((each) => each.component === component && each.clocks?.includes(id));
  if (own.length > 0 || !upstream) {
    take(component, own);
  } else {
    const names = new Set(upstream.get(component)!.inputs);
    for (const name of names) {
      const found = all.filter((each) => each.component === name && !each.clocks);
      const { inputs } = upstream.get(name)!;
      if (found.length > 0 || inputs.length === 0) take(name, found);
      else for (const input of inputs) names.add(input);
    }
  }
  const strays = all.filter((each) => each.stray && hasStamped(each, id));
  if (strays.length === 0) return { reports, complete };
  // Where there is one origin, the stray trees come of it, and its own may never get this far.
  const single = new Set(reports.map((each) => each.component || each.id)).size === 1;
  const heard = single ? reports.filter((each) => hasStamped(each, id)) : reports;
  return { reports: [...heard, ...strays], complete };
}

function hasStamped({ lanes }: Report, clock: string): boolean {
  return [...lanes.values()].some(({ marks }) => marks.has(clock));
}
