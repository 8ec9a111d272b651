import { BOOLEAN, check, checkOptions, FUNCTION, LIMIT } from '../errors/check.ts';
import type { Bolt } from '../tuple/bolt.ts';
import { REPLAY_RULES } from '../tuple/policy.ts';
import { runBolt, type ServeBoltOptions } from './child/bolt-server.ts';
import { serve } from './child/serving.ts';

/**
 * Runs a bolt as a shell bolt of Apache Storm, or of `shellBolt`. It takes over stdin and stdout,
 * and exits the process when stdin ends. Inputs are objects keyed by their source's fields.
 *
 * @example
 * serveBolt(execute(({ sentence }: { sentence: string }) => sentence.split(' ')));
 */
export function serveBolt<In, Out>(bolt: Bolt<In, Out>, options: ServeBoltOptions = {}): void {
  const { retries, backoff, timeout } = REPLAY_RULES;
  check('serveBolt', 'the bolt', bolt, FUNCTION);
  checkOptions('serveBolt', options, {
    retries,
    backoff,
    timeout,
    maxPending: LIMIT,
    volatile: BOOLEAN,
  });
  serve((parent) => runBolt(parent, bolt, options));
}
