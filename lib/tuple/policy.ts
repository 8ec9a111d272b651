import { DELAY, DURATION, FUNCTION, LIMIT, oneOf, type Rules } from '../errors/check.ts';

/** A tuple that is out of retries. */
export interface DeadLetter<T = unknown> {
  /** The spout value at the root of the tuple's tree. */
  readonly value: T;
  /** All the root values: more than one where the tuple has several anchors. */
  readonly values: readonly T[];
  /** The value that the bolt failed on. */
  readonly input: unknown;
  readonly bolt: string;
  readonly error: unknown;
  readonly attempts: number;
}

export interface ReplayOptions<T = unknown> {
  /** Further attempts after the first. Default 3. */
  readonly retries?: number;
  /** Milliseconds before the first retry. It doubles with each, up to 5 minutes. Default 100. */
  readonly backoff?: number;
  /** Milliseconds that a bolt may work on a tuple, or `Infinity`. Default 30,000. */
  readonly timeout?: number;
  /** Retry the tuple that failed (the default), or run its whole tree again as Storm does. */
  readonly from?: 'failure' | 'root';
  /** Takes each tuple that is out of retries. Without it, such a tuple errors the stream. */
  readonly deadLetter?: (letter: DeadLetter<T>) => unknown;
}

export interface Policy extends Required<Omit<ReplayOptions, 'deadLetter'>> {
  readonly deadLetter: ReplayOptions['deadLetter'];
}

export const REPLAY_RULES: Rules<ReplayOptions> = {
  retries: ['an integer of 0 or more, or Infinity', (n) => n === 0 || LIMIT[1](n)],
  backoff: DELAY,
  timeout: DURATION,
  from: oneOf('failure', 'root'),
  deadLetter: FUNCTION,
};

const MAX_BACKOFF = 300_000;

export function toPolicy<T>(options: ReplayOptions<T>): Policy {
  const { retries = 3, backoff = 100, timeout = 30_000, from = 'failure', deadLetter } = options;
  return { retries, backoff, timeout, from, deadLetter: deadLetter as Policy['deadLetter'] };
}

/** The policy of a pipe without `replay`. */
export const NO_REPLAY: Policy = /* @__PURE__ */ toPolicy({ retries: 0 });

export function backoffAfter(failures: number, { backoff }: Pick<Policy, 'backoff'>): number {
  return Math.min(backoff * 2 ** Math.min(failures - 1, 64), Math.max(backoff, MAX_BACKOFF));
}
