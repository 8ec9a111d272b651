import { replaySink } from '../lib/bolt/replay.ts';
import { checkOptions } from '../lib/errors/check.ts';
import type { Bolt } from '../lib/tuple/bolt.ts';
import { REPLAY_RULES, toPolicy, type ReplayOptions } from '../lib/tuple/policy.ts';
import type { Sink } from '../lib/tuple/sink.ts';
import { connect, stageOutput } from '../lib/tuple/stage.ts';

/**
 * Retries tuples that fail or time out. By default a tree resumes at the tuple that failed, so
 * nothing that had succeeded is applied twice.
 *
 * @example
 * spout(orders).pipe(replay({ retries: 5, deadLetter: save }), execute(charge), ack())
 */
export function replay<T>(options: ReplayOptions<NoInfer<T>> = {}): Bolt<T, T> {
  checkOptions<ReplayOptions<T>>('replay', options, REPLAY_RULES);
  const policy = toPolicy(options);
  return (source) =>
    stageOutput('replay', (out: Sink<T>, scope) =>
      connect(source, replaySink(scope, policy, out), { ...scope, policy }),
    );
}
