import type { Observable } from 'rxjs';
import { check, checkOptions } from '../lib/errors/check.ts';
import { SPOUT_SOURCE, type SpoutSource } from '../lib/spout/readers.ts';
import {
  acknowledges,
  Spout,
  SPOUT_RULES,
  volatileStateError,
  type SpoutOptions,
} from '../lib/spout/spout.ts';
import type { Sink } from '../lib/tuple/sink.ts';
import { stageOutput } from '../lib/tuple/stage.ts';
import type { Keepsake } from '../lib/tuple/task.ts';
import type { Tuple } from '../lib/tuple/tuple.ts';

/**
 * Turns any `ObservableInput`, or a connector, into root tuples. Whatever can be pulled is pulled
 * only while fewer than `maxPending` trees are open; an Observable is buffered.
 *
 * @example
 * spout(readJobs(), { maxPending: 100 }).pipe(execute(run), ack())
 */
export function spout<T>(
  source: SpoutSource<T>,
  options: SpoutOptions<NoInfer<T>> = {},
): Observable<Tuple<T>> {
  check('spout', 'the source', source, SPOUT_SOURCE);
  checkOptions<SpoutOptions<T>>('spout', options, SPOUT_RULES);
  const needsDurableState = acknowledges(source, options) && !options.volatile;
  return stageOutput('spout', (out: Sink<T>, scope) => {
    if (needsDurableState) {
      const error = refusal(scope.task.host.keepsakes);
      if (error) return scope.fail(error);
      // Behind `switchMap` and the like, the stages downstream are known only at the first tuple.
      scope.flow.refusal = refusal;
    }
    new Spout(scope, options, out).start(source);
  });
}

function refusal(kept: readonly Keepsake[]): Error | undefined {
  const unsafe = kept.find(({ volatile }) => !volatile);
  return unsafe && volatileStateError('spout', unsafe.name);
}
