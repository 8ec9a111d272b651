import type { Observable } from 'rxjs';
import { check, COUNT, FUNCTION, type Rule } from '../errors/check.ts';
import type { Key } from '../key/key.ts';
import { nameIn, within, type Scope } from '../tuple/scope.ts';
import { shortcut, type Sink } from '../tuple/sink.ts';
import { connect, stageOutput } from '../tuple/stage.ts';
import { Task } from '../tuple/task.ts';
import type { Tree } from '../tuple/tree.ts';
import type { Grouping } from './grouping.ts';
import { keyReader, Router } from './router.ts';
import { TaskInput, type Pipeline } from './task-input.ts';

const MAX_TASKS = 100_000;

export const TASK_COUNT: Rule = [
  `a positive integer of at most ${MAX_TASKS}`,
  (n) => COUNT[1](n) && Number(n) <= MAX_TASKS,
];

/** Joins the outputs of a grouping's tasks. The grouping's keys end here. */
class Merge<T> implements Sink<T> {
  readonly passesTo: Sink<T> | undefined;
  private readonly out: Sink<T>;
  private readonly key: symbol | undefined;
  private readonly onEnd: () => void;
  private open: number;

  constructor(out: Sink<T>, count: number, key: symbol | undefined, onEnd: () => void) {
    this.out = out;
    this.passesTo = key === undefined || shortcut(out).keyless ? shortcut(out) : undefined;
    this.open = count;
    this.key = key;
    this.onEnd = onEnd;
  }

  push(value: T, tree: Tree, key: Key): void {
    this.out.push(value, tree, this.key ?? key);
  }

  end(): void {
    if (--this.open > 0) return;
    this.out.end();
    this.onEnd();
  }
}

/** The operator that runs `pipeline` in `count` tasks behind `grouping`. */
export function partition<In, Out>(
  name: string,
  grouping: Grouping<never>,
  count: number,
  pipeline: Pipeline<In, Out>,
): (source: Observable<In>) => Observable<Out> {
  check(name, 'the task count', count, TASK_COUNT);
  check(name, 'the pipeline', pipeline, FUNCTION);
  return (source) =>
    stageOutput(name, (out, scope) => {
      const outer = scope.task;
      const keyOf = keyReader(grouping);
      const lifetime = within(scope.lifetime);
      const place = outer.nextPlace();
      const keyAfter = keyOf && outer.unknownKey;
      const merge = new Merge(out, count, keyAfter, () => lifetime.unsubscribe());
      const label = nameIn(scope, name);
      const tasks = Array.from({ length: count }, (_, taskIndex) => {
        const context = { ...outer.context, taskIndex, taskCount: count };
        const task = new Task(context, outer.host, keyOf ?? outer.keyOf, outer);
        task.place = place;
        // Leaving a Subscription takes time in its size, so tasks do not share one.
        const own = { ...scope, task, lifetime: within(scope.lifetime) };
        const input = new TaskInput<never>(own, label);
        input.run(pipeline, merge);
        return input;
      });
      const reached = tasks.flatMap((task) => task.clocks ?? []);
      const clocks = tasks.some((task) => task.clocks) ? [...new Set(reached)] : undefined;
      const upstream: Scope = { ...scope, lifetime, clocks };
      connect(source, new Router(upstream, label, grouping, tasks), upstream);
    });
}
