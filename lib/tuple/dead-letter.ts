import { messageOf, show } from '../errors/show.ts';
import { StormError } from '../errors/storm-error.ts';
import { NO_REPLAY, type Policy } from './policy.ts';
import type { Scope } from './scope.ts';
import type { Incident } from './task.ts';
import { rootValues, type Tree } from './tree.ts';

export type Casualty = Omit<Incident, 'fate'>;

export function isThenable(value: unknown): value is PromiseLike<unknown> {
  return typeof (value as PromiseLike<unknown> | undefined)?.then === 'function';
}

/**
 * Gives up on a tuple: hands it to `deadLetter` and calls `done` once that has it, or errors the
 * stream and leaves the tree unacked. `remark` says why retries were cut short, if they were.
 */
export function giveUp(
  scope: Scope,
  tree: Tree,
  policy: Policy,
  casualty: Casualty,
  done: () => void,
  remark = '',
): void {
  const { deadLetter } = policy;
  const { bolt, input, error, attempts } = casualty;
  const details = { component: bolt, value: input };
  scope.task.host.onIncident?.({ ...casualty, fate: deadLetter ? 'dead' : 'fatal' });
  tree.fail({ error, input, bolt, restart: false });
  if (!deadLetter) {
    const remedy =
      policy === NO_REPLAY
        ? 'Add replay({ retries, timeout, deadLetter }) after the spout to retry tuples or set them aside.'
        : 'Give the deadLetter option to set such tuples aside and go on.';
    const tries = attempts === 1 ? '1 attempt' : `${attempts} attempts`;
    const reason = messageOf(error).replace(`${bolt}: `, '').replace(/\.?$/, '.');
    const message = `${show(input)} failed after ${tries}: ${reason} ${remark}${remedy}`;
    scope.fail(new StormError('TUPLE_FAILED', message, { ...details, cause: error }));
    return;
  }
  const refuse = (cause: unknown): void => {
    const message = `deadLetter failed on ${show(input)}, which stays unacked: ${messageOf(cause)}`;
    scope.fail(new StormError('DEAD_LETTER_FAILED', message, { ...details, cause }));
  };
  const post = (values: unknown[]): unknown =>
    deadLetter({ value: values[0], values, ...casualty });
  let posted: unknown;
  try {
    const roots = rootValues(tree);
    posted = Array.isArray(roots) ? post(roots) : roots.then(post);
  } catch (cause) {
    refuse(cause);
    return;
  }
  if (isThenable(posted)) posted.then(() => scope.flow.turn(done), refuse);
  else done();
}
