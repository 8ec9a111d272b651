import { check, checkOptions, COUNT, OBJECT } from '../errors/check.ts';
import { StormError } from '../errors/storm-error.ts';
import { WORKER_COUNT } from './config.ts';
import type { ComponentDescription, Description } from './description.ts';
import { taskIds } from './graph.ts';

export interface Executor {
  readonly component: string;
  readonly tasks: readonly number[];
}

/** Where each task runs. */
export interface Plan {
  readonly workers: readonly { readonly executors: readonly Executor[] }[];
  /** Input spouts, which stay on the calling thread. Absent if there are none. */
  readonly caller?: readonly Executor[];
}

/** What a rebalance may change. A component's task count is fixed. */
export interface Parallelism {
  readonly workers?: number;
  readonly executors?: Readonly<Record<string, number>>;
}

/** Splits each component's tasks evenly into executors, and deals those to the workers in turn. */
export function plan(description: Description, parallelism: Parallelism = {}): Plan {
  checkOptions('the plan', parallelism, { workers: WORKER_COUNT, executors: OBJECT });
  const counts = new Map(Object.entries(parallelism.executors ?? {}));
  for (const [id, count] of counts) checkExecutors(description, id, count);
  const workers = Array.from({ length: parallelism.workers ?? description.workers }, () => ({
    executors: [] as Executor[],
  }));
  const caller: Executor[] = [];
  let turn = 0;
  for (const component of description.components) {
    for (const executor of split(component, counts.get(component.id) ?? component.executors)) {
      if (component.kind === 'input') caller.push(executor);
      else workers[turn++ % workers.length]!.executors.push(executor);
    }
  }
  return caller.length > 0 ? { workers, caller } : { workers };
}

function split(component: ComponentDescription, executors: number): Executor[] {
  const ids = taskIds(component);
  const start = (executor: number): number => Math.ceil((executor * ids.length) / executors);
  return Array.from({ length: executors }, (_, executor) => ({
    component: component.id,
    tasks: ids.slice(start(executor), start(executor + 1)),
  }));
}

function checkExecutors({ components }: Description, id: string, count: number): void {
  const component = findComponent(components, id);
  check(id, 'executors', count, COUNT);
  if (count > component.tasks) throw tooManyExecutors(id, count, component.tasks);
}

export function tooManyExecutors(component: string, executors: number, tasks: number): StormError {
  const message = `${executors} executors are more than its ${tasks} tasks. Give it more tasks, or fewer executors.`;
  return new StormError('TOO_MANY_EXECUTORS', message, { component, value: executors });
}

export function findComponent<C extends { readonly id: string }>(
  components: readonly C[],
  id: string,
): C {
  const component = components.find((each) => each.id === id);
  if (component) return component;
  const message = `there is no component "${id}". The ids are ${components.map((each) => each.id).join(', ')}.`;
  throw new StormError('UNKNOWN_COMPONENT', message, { value: id });
}
