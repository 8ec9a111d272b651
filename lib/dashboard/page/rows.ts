import type { Plan } from '../../graph/plan.ts';
import type { Figures } from '../../runtime/metrics.ts';
import { most, sum } from '../model/format.ts';
import type { Part, TaskPart } from '../model/parts.ts';
import { taskRange, threadsOf } from '../view/placement.tsx';

export type Level = 'components' | 'executors' | 'tasks';

/** A component, an executor or a task. */
export interface Row {
  readonly part: Part;
  /** A task's id or an executor's range of them. Empty for a component. */
  readonly tasks: string;
  readonly thread: string;
  /** What the row adds up. Of capacity and latency it shows the worst. */
  readonly members: readonly (Figures & { readonly rate: number })[];
}

export function rowsOf(level: Level, parts: readonly Part[], plan: Plan): Row[] {
  if (level === 'components') {
    return parts.map((part) => ({
      part,
      tasks: '',
      thread: '',
      members: [{ ...part.figures, rate: part.rates.received }],
    }));
  }
  const owners = new Map(parts.map((part) => [part.id, part]));
  const rows = threadsOf(plan).flatMap(({ name, executors }) =>
    executors.flatMap(({ component, tasks }) => {
      const part = owners.get(component)!;
      const task = (id: number): TaskPart => part.tasks[id - part.tasks[0]!.taskId]!;
      return (level === 'tasks' ? tasks.map((id) => [id]) : [tasks]).map((ids) => ({
        part,
        tasks: taskRange(ids),
        thread: name,
        members: ids.map(task),
      }));
    }),
  );
  return rows.sort((a, b) => a.members[0]!.taskId - b.members[0]!.taskId);
}

type Reader = (member: Row['members'][number]) => number | undefined;

export function total(read: Reader): (row: Row) => number {
  return ({ members }) => sum(members.map((member) => read(member) ?? 0));
}

export function worst(read: Reader): (row: Row) => number {
  return ({ members }) => most(members.map((member) => read(member) ?? 0));
}
