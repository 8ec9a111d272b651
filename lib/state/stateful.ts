import { Runner } from '../bolt/runner.ts';
import { StormError } from '../errors/storm-error.ts';
import { EVERY_KEY, keyValue, LOST_KEY, type Key } from '../key/key.ts';
import type { Scope } from '../tuple/scope.ts';
import { shortcut, type Sink } from '../tuple/sink.ts';
import { isTick } from '../tuple/tick.ts';
import type { Tree } from '../tuple/tree.ts';
import { KeyedState } from './keyed-state.ts';
import type { Reducer } from './reducer.ts';

export interface StatefulParts<S, In, Out> {
  readonly reducer: Reducer<S, In>;
  readonly emit: (state: S, value: In, key: unknown) => Out | undefined;
  readonly ttl: number | undefined;
  readonly volatile: boolean;
}

export function lostKeyError(): StormError {
  const message =
    'its input has lost the key of the grouping, in a batch, perTask or a nested grouping. Give it the key option.';
  return new StormError('NO_KEY', message, { permanent: true });
}

export class StatefulSink<S, In, Out> implements Sink<In> {
  private readonly runner: Runner<In, Out>;
  private readonly reducer: Reducer<S, In>;
  private readonly emit: StatefulParts<S, In, Out>['emit'];
  private readonly state: KeyedState<S>;
  private readonly expires: boolean;
  private readonly out: Sink<Out>;

  constructor(scope: Scope, name: string, parts: StatefulParts<S, In, Out>, out: Sink<Out>) {
    const { reducer, emit, ttl, volatile } = parts;
    this.reducer = reducer;
    this.emit = emit;
    this.out = shortcut(out);
    this.expires = ttl !== undefined;
    this.state = new KeyedState(scope, {
      name,
      volatile,
      ttl,
      onRestore: (cell) => reducer.adopt(cell.state),
    });
    this.runner = new Runner(scope, name, 1, { attempt: this.attempt.bind(this) }, out);
  }

  /** The runner's `push` serves every kind of bolt, so the compiler cannot inline this one into it. */
  push(value: In, tree: Tree, key: Key): void {
    const { runner } = this;
    if (!runner.claim(value, tree, key)) return;
    try {
      this.attempt(value, tree, key);
    } catch (error) {
      runner.retry(value, tree, key, error);
    }
    runner.release();
  }

  end(): void {
    this.runner.end();
  }

  private attempt(value: In, tree: Tree, key: Key): undefined {
    const { state, reducer, emit } = this;
    if (typeof key === 'symbol' && this.spread(value, tree, key)) return;
    const cell = state.get(key);
    const given = keyValue(key);
    const next = reducer.next(cell === undefined ? reducer.fresh() : cell.state, value, given);
    const output = emit(next, value, given);
    // Nothing has changed until here, so a throw above leaves no trace.
    if (cell === undefined) {
      state.add(key, next);
    } else if (this.expires && isTick(value)) {
      cell.state = next;
      state.list(cell);
    } else {
      state.set(cell, next);
    }
    if (output !== undefined) this.out.push(output, tree, key);
  }

  /** Turns a tuple for every key into one tuple per key. */
  private spread(value: In, tree: Tree, key: symbol): boolean {
    if (key === LOST_KEY) throw lostKeyError();
    if (key !== EVERY_KEY) return false;
    for (const cell of this.state.cells()) this.runner.push(value, tree, cell.key);
    return true;
  }
}
