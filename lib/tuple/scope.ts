import { Subscription } from 'rxjs';
import { Flow } from './flow.ts';
import { NO_REPLAY, type Policy } from './policy.ts';
import { Host, Task } from './task.ts';

/** What a stage is built in. It passes from the subscriber up to the spout. */
export interface Scope {
  readonly flow: Flow;
  readonly task: Task;
  /** The policy of new trees: that of the nearest `replay` downstream. */
  readonly policy: Policy;
  /** The event-time stages that this stage's trees reach, if a window or join is downstream. */
  readonly clocks?: readonly string[] | undefined;
  /** The stage releases its timers and children when this ends. */
  readonly lifetime: Subscription;
  /** Errors the stream. */
  readonly fail: (error: unknown) => void;
}

/** The scope of a pipe's last stage. */
export function rootScope(lifetime: Subscription, fail: (error: unknown) => void): Scope {
  const flow = new Flow(fail);
  lifetime.add(flow.lifetime);
  const context = {
    taskIndex: 0,
    taskCount: 1,
    component: '',
    taskId: 1,
    config: {},
    logger: console,
    resource: undefined,
  };
  return { flow, task: new Task(context, new Host()), policy: NO_REPLAY, lifetime, fail };
}

/** A lifetime that ends with `parent`, or earlier. */
export function within(parent: Subscription): Subscription {
  const lifetime = new Subscription();
  parent.add(lifetime);
  return lifetime;
}

/** What errors and dead letters call a stage: its component in a topology, else its own name. */
export function nameIn(scope: Scope, name: string): string {
  return scope.task.context.component || name;
}
