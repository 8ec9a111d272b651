import { show } from '../errors/show.ts';
import { StormError } from '../errors/storm-error.ts';
import { Reducer, type Reduction } from '../state/reducer.ts';

const MAX_FIELDS = 32;

type Tally = Record<string, unknown>;

/**
 * Most windows keep a tally such as `{ count, sum }`. A copy protects one from a failed `update` as
 * well as a draft does, at a small part of the cost. Any other state is drafted.
 */
export class TallyReducer<S, V> extends Reducer<S, V> {
  private readonly change: (state: Tally, value: V, key: unknown) => unknown;

  constructor(reduction: Reduction<S, V>) {
    super(reduction);
    this.change = reduction.update as TallyReducer<S, V>['change'];
  }

  override next(state: S, value: V, key: unknown): S {
    if (typeof state !== 'object' || !isTally(state)) return super.next(state, value, key);
    const { change } = this;
    const copy = { ...state };
    const returned = change(copy, value, key);
    const next = returned === undefined ? copy : returned;
    if (next instanceof Promise) {
      next.catch(() => {});
      throw invalid(
        'update must be synchronous. Do the asynchronous part in an execute() before it.',
      );
    }
    // `(tally) => tally.count++` returns a number, which must not silently become the state.
    if (next !== copy && !isSame(copy, state)) {
      throw invalid(`update changed the state and also returned ${show(next)}. Do only one.`);
    }
    if (!isTally(next)) this.adopt(next as S);
    return next as S;
  }
}

function isTally(state: unknown): state is Tally {
  if (typeof state !== 'object' || state === null || state.constructor !== Object) return false;
  let fields = 0;
  for (const name in state) {
    const field = (state as Tally)[name];
    if (++fields > MAX_FIELDS || (typeof field === 'object' && field !== null)) return false;
  }
  return true;
}

function isSame(a: Tally, b: Tally): boolean {
  for (const name in a) if (!Object.is(a[name], b[name])) return false;
  for (const name in b) if (!(name in a)) return false;
  return true;
}

function invalid(message: string): StormError {
  return new StormError('INVALID_STATE', message, { permanent: true });
}
