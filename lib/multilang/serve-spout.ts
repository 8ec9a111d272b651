import { check, checkOptions } from '../errors/check.ts';
import { SPOUT_SOURCE, type SpoutSource } from '../spout/readers.ts';
import { SPOUT_RULES } from '../spout/spout.ts';
import { REPLAY_RULES } from '../tuple/policy.ts';
import { serve } from './child/serving.ts';
import { runSpout, type ServeSpoutOptions } from './child/spout-server.ts';

/**
 * Runs anything that `spout` takes as a shell spout of Apache Storm, or of `shellSpout`. It takes
 * over stdin and stdout, and exits the process when stdin ends. A value that fails is emitted again.
 *
 * @example
 * serveSpout(lines('sentences.txt'));
 */
export function serveSpout<T>(
  source: SpoutSource<T>,
  options: ServeSpoutOptions<NoInfer<T>> = {},
): void {
  const { retries, backoff, deadLetter } = REPLAY_RULES;
  const { volatile: _, ...spoutRules } = SPOUT_RULES;
  check('serveSpout', 'the source', source, SPOUT_SOURCE);
  checkOptions('serveSpout', options, { ...spoutRules, retries, backoff, deadLetter });
  // Storm sends SIGTERM a moment after it ends stdin, too soon for a source's last commit.
  serve((parent) => runSpout(parent, source, options, (stop) => process.once('SIGTERM', stop)));
}
