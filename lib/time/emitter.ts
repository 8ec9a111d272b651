import { Runner } from '../bolt/runner.ts';
import { StormError } from '../errors/storm-error.ts';
import type { Key } from '../key/key.ts';
import { isThenable } from '../tuple/dead-letter.ts';
import type { Scope } from '../tuple/scope.ts';
import type { Sink } from '../tuple/sink.ts';
import type { Tree } from '../tuple/tree.ts';

/** The stage that turns results into outputs. It retries an `emit` that throws, like any bolt. */
export function emitter<Result, Out>(
  scope: Scope,
  name: string,
  emit: (result: Result) => Out | undefined,
  out: Sink<Out>,
): Sink<Result> {
  const attempt = (result: Result, tree: Tree, key: Key): undefined => {
    const output = emit(result);
    if (isThenable(output)) {
      output.then(undefined, () => {});
      const message =
        'emit must be synchronous. Do the asynchronous part in an execute() after it.';
      throw new StormError('INVALID_OUTPUT', message, { permanent: true });
    }
    if (output !== undefined) out.push(output, tree, key);
  };
  return new Runner(scope, name, 1, { attempt }, out);
}
