import { isObservable } from 'rxjs';
import { show } from '../errors/show.ts';
import { StormError } from '../errors/storm-error.ts';
import type { Key } from '../key/key.ts';
import { isThenable } from '../tuple/dead-letter.ts';
import { shortcut, type Sink } from '../tuple/sink.ts';
import type { TaskContext } from '../tuple/task.ts';
import type { Tree } from '../tuple/tree.ts';
import { LazyContext, type CallContext } from './call-context.ts';
import { Call, type Handler } from './runner.ts';

/** What a bolt's function gives: an array of outputs or nothing, now or as a promise. */
export type Outputs<Out> = readonly Out[] | void | null | PromiseLike<readonly Out[] | void | null>;

const NONE: readonly never[] = [];

export function toOutputs<Out>(result: unknown): readonly Out[] {
  if (Array.isArray(result)) return result as Out[];
  if (result === undefined || result === null) return NONE;
  const remedy = isObservable(result)
    ? 'To subscribe to it, use perTuple(mergeMap(…)).'
    : 'For one output, return [value].';
  throw new StormError(
    'INVALID_OUTPUT',
    `the function returned ${show(result)}, but must return an array of outputs, or nothing. ${remedy}`,
    { value: result, permanent: true },
  );
}

class PromiseCall<Out> extends Call<Out> {
  private readonly context: LazyContext;

  constructor(context: LazyContext, result: PromiseLike<unknown>) {
    super();
    this.context = context;
    Promise.resolve(result).then(
      (outputs) => this.resolve(outputs),
      (error: unknown) => this.fail(error),
    );
  }

  override abort(reason: unknown): void {
    this.context.abort(reason);
  }

  private resolve(result: unknown): void {
    let outputs: readonly Out[];
    try {
      outputs = toOutputs(result);
    } catch (error) {
      return this.fail(error);
    }
    this.succeed(outputs);
  }
}

export class ExecuteHandler<In, Out> implements Handler<In, Out> {
  private readonly fn: (value: In, context: CallContext) => Outputs<Out>;
  private readonly out: Sink<Out>;
  /** Synchronous calls share a context until one takes its signal. */
  private context: LazyContext;

  constructor(
    fn: (value: In, context: CallContext) => Outputs<Out>,
    task: TaskContext,
    out: Sink<Out>,
  ) {
    this.fn = fn;
    this.out = shortcut(out);
    this.context = new LazyContext(task);
  }

  attempt(value: In, tree: Tree, key: Key, failures: number): Call<Out> | undefined {
    if (this.context.controller) this.context = new LazyContext(this.context.task);
    const { fn, out, context } = this;
    context.attempt = failures + 1;
    const result = fn(value, context);
    if (!Array.isArray(result) && isThenable(result)) {
      this.context = new LazyContext(context.task);
      return new PromiseCall(context, result);
    }
    const outputs = toOutputs<Out>(result);
    for (let i = 0; i < outputs.length; i++) out.push(outputs[i]!, tree, key);
    return undefined;
  }
}
