import type { Observable } from 'rxjs';
import { show } from '../errors/show.ts';
import { StormError } from '../errors/storm-error.ts';
import type { Scope } from '../tuple/scope.ts';
import { fanOut, type Sink } from '../tuple/sink.ts';
import { connect, piped, stageOutput } from '../tuple/stage.ts';
import type { Task, TaskContext } from '../tuple/task.ts';
import { PLAIN } from '../tuple/tree.ts';
import type { Target } from './router.ts';

/** What each task runs: any RxJS operator, which may also ask which task it is. */
export type Pipeline<In, Out, Resource = unknown> = (
  source: Observable<In>,
  task: TaskContext<Resource>,
) => Observable<Out>;

/**
 * A task's Subject. It is hot and multicast as one is, but a library stage that subscribes to it is
 * called directly.
 */
export class TaskInput<T> implements Target<T> {
  sink: Sink<T>;
  readonly local = true;
  readonly load: Task;
  /** The event-time stages that the task's input reaches. */
  clocks: Scope['clocks'];
  private readonly scope: Scope;
  private readonly name: string;
  private readonly unheard: Sink<T>;
  private sinks: readonly Sink<T>[] = [];
  private ended = false;

  constructor(scope: Scope, name: string) {
    this.scope = scope;
    this.name = name;
    this.load = scope.task;
    this.sink = this.unheard = {
      push(value, tree): void {
        if (tree === PLAIN) return;
        tree.abandon();
        if (scope.lifetime.closed) return;
        const message = `task ${scope.task.context.taskIndex} is not subscribed to its input, so ${show(value)} would be lost. Wrap operators such as take() in perTask().`;
        scope.fail(new StormError('TASK_ENDED', message, { component: name, value }));
      },
      end: () => void (this.ended = true),
    };
  }

  /** Subscribes the task's pipeline, with `out` behind it. */
  run<Out>(pipeline: Pipeline<never, unknown>, out: Sink<Out>): void {
    const input = stageOutput<T, never>(this.name, (sink, { lifetime, clocks }) => {
      if (this.ended) return sink.end();
      if (clocks) this.clocks = [...(this.clocks ?? []), ...clocks];
      this.use([...this.sinks, sink]);
      lifetime.add(() => this.use(this.sinks.filter((other) => other !== sink)));
    });
    connect(piped(this.name, pipeline(input, this.scope.task.context)), out, this.scope);
  }

  end(): void {
    this.ended = true;
    this.sink.end();
  }

  private use(sinks: readonly Sink<T>[]): void {
    this.sinks = sinks;
    this.sink = sinks.length > 0 ? fanOut(sinks) : this.unheard;
  }
}
