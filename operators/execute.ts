import type { CallContext } from '../lib/bolt/call-context.ts';
import { ExecuteHandler, type Outputs } from '../lib/bolt/execute.ts';
import { Runner } from '../lib/bolt/runner.ts';
import { check, checkOptions, FUNCTION, LIMIT, TEXT, type Rules } from '../lib/errors/check.ts';
import type { Bolt } from '../lib/tuple/bolt.ts';
import type { Sink } from '../lib/tuple/sink.ts';
import { stageOperator } from '../lib/tuple/stage.ts';

export interface ExecuteOptions {
  /** How many calls a task may have under way. Calls for one key never overlap. Default 1. */
  readonly concurrency?: number;
  /** What errors and dead letters call the bolt in a pipe. */
  readonly name?: string;
}

/** @internal */
export const EXECUTE_RULES: Rules<ExecuteOptions> = { concurrency: LIMIT, name: TEXT };

/**
 * Storm's basic bolt. `fn` returns an array of outputs or nothing, or a promise of either. The
 * outputs are anchored and the input is acked; a throw fails it.
 *
 * @example
 * execute(async (id, { signal }) => [await loadUser(id, signal)], { concurrency: 16 })
 */
export function execute<In, Out = never>(
  fn: (value: In, context: CallContext) => Outputs<Out>,
  options: ExecuteOptions = {},
): Bolt<In, Out> {
  check('execute', 'the first argument', fn, FUNCTION);
  checkOptions('execute', options, EXECUTE_RULES);
  const { concurrency = 1, name = fn.name ? `execute(${fn.name})` : 'execute' } = options;
  return stageOperator(name, (out: Sink<Out>, scope) => {
    const handler = new ExecuteHandler(fn, scope.task.context, out);
    return new Runner(scope, name, concurrency, handler, out);
  });
}
