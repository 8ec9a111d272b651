import type { VNode } from 'preact';
import type { Description } from '../../graph/description.ts';
import type { Executor, Plan } from '../../graph/plan.ts';
import { plural, sum } from '../model/format.ts';
import { colorAt } from './palette.ts';

interface Props {
  readonly description: Description;
  readonly plan: Plan;
  readonly selected?: string | undefined;
}

/** An executor with more tasks than this shows their range. */
const MAX_TASKS = 8;

export function threadsOf(plan: Plan): { name: string; executors: readonly Executor[] }[] {
  return [
    ...(plan.caller ? [{ name: 'caller', executors: plan.caller }] : []),
    ...plan.workers.map(({ executors }, index) => ({ name: `worker ${index + 1}`, executors })),
  ];
}

export function taskRange(tasks: readonly number[]): string {
  return tasks.length > 1 ? `${tasks[0]}–${tasks.at(-1)}` : String(tasks[0]);
}

/** Workers hold executors, which hold tasks. */
export function Placement({ description, plan, selected }: Props): VNode {
  const colors = new Map(description.components.map(({ id }, index) => [id, colorAt(index)]));
  return (
    <div class="placement">
      {threadsOf(plan).map(({ name, executors }) => (
        <div class="worker" data-worker={name}>
          <div class="worker-head">
            <h3>{name}</h3>
            <small>
              {plural(executors.length, 'executor')},{' '}
              {plural(sum(executors.map(({ tasks }) => tasks.length)), 'task')}
            </small>
          </div>
          <ul>
            {executors.map(({ component, tasks }) => (
              <li
                class={`executor ${selected !== undefined && selected !== component ? 'faded' : ''}`}
                style={{ '--color': colors.get(component) }}
              >
                <span title={component}>{component}</span>
                {(tasks.length > MAX_TASKS ? [taskRange(tasks)] : tasks).map((task) => (
                  <b title={`task ${task}`}>{task}</b>
                ))}
              </li>
            ))}
          </ul>
        </div>
      ))}
    </div>
  );
}
