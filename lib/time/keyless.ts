import { NO_KEY } from '../key/key.ts';
import { lostKeyError } from '../state/stateful.ts';
import { isTick } from '../tuple/tick.ts';

/**
 * Whether a tuple that came with no key belongs in the task's one window. A tick does not. Throws
 * if the task has keys, and this tuple's cannot be told.
 */
export function takesKeyless(value: unknown, key: symbol): boolean {
  if (isTick(value)) return false;
  if (key !== NO_KEY) throw lostKeyError();
  return true;
}
