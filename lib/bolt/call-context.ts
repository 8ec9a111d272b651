import type { TaskContext } from '../tuple/task.ts';

/** The second argument of an `execute` or `batch` function. */
export interface CallContext {
  readonly task: TaskContext;
  readonly taskIndex: number;
  readonly taskCount: number;
  /** 1 on the first try of a tuple, 2 on its first retry, and so on. */
  readonly attempt: number;
  /** Aborts when the call times out or the stream ends. */
  readonly signal: AbortSignal;
}

/** Makes its AbortController only for a call that asks, since one costs more than most calls. */
export class LazyContext implements CallContext {
  readonly task: TaskContext;
  readonly taskIndex: number;
  readonly taskCount: number;
  attempt = 1;
  controller: AbortController | undefined = undefined;

  constructor(task: TaskContext) {
    this.task = task;
    this.taskIndex = task.taskIndex;
    this.taskCount = task.taskCount;
  }

  get signal(): AbortSignal {
    return (this.controller ??= new AbortController()).signal;
  }

  abort(reason: unknown): void {
    (this.controller ??= new AbortController()).abort(reason);
  }
}
