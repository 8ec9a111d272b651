import { Runner, type Handler } from '../bolt/runner.ts';
import type { Key } from '../key/key.ts';
import { KeyedState } from '../state/keyed-state.ts';
import type { Policy } from '../tuple/policy.ts';
import type { Scope } from '../tuple/scope.ts';
import type { Sink } from '../tuple/sink.ts';
import { NOBODY, Tree } from '../tuple/tree.ts';
import { emitter } from './emitter.ts';
import { FOLLOWER } from './follower.ts';
import { takesKeyless } from './keyless.ts';
import { SavedWatermark } from './saved-watermark.ts';
import type { Entry, Windowing, WindowResult } from './windowing.ts';

/** A window of one key that holds `count` values. */
export interface CountWindow {
  readonly key: unknown;
  readonly count: number;
}

export interface CountResult<S> extends CountWindow {
  readonly value: S;
}

export interface CountParts<In, S, Out> {
  readonly name: string;
  readonly volatile: boolean;
  /** Windows over the positions of a key's values, which end at the multiples of `slide`. */
  readonly windowing: Windowing<In, Entry, WindowResult<S>>;
  readonly slide: number;
  readonly emit: ((state: S, window: CountWindow) => Out | undefined) | undefined;
}

interface Counted {
  seen: number;
  readonly entry: Entry;
}

/** One task of a count window. */
export class CountBolt<In, S, Out> implements Handler<In, Out> {
  readonly input: Sink<In>;
  private readonly scope: Scope;
  private readonly parts: CountParts<In, S, Out>;
  private readonly state: KeyedState<Counted>;
  private readonly settings: SavedWatermark;
  private readonly results: Sink<WindowResult<S>>;
  private policy: Policy;

  constructor(scope: Scope, parts: CountParts<In, S, Out>, out: Sink<Out>) {
    const { name, volatile, windowing, emit } = parts;
    this.scope = scope;
    this.parts = parts;
    this.policy = scope.policy;
    this.settings = new SavedWatermark(scope, parts, `counts, ${windowing.shape}`, () => {});
    this.state = new KeyedState(scope, {
      name,
      volatile,
      onRestore: (cell) => windowing.adopt(cell.state.entry),
    });
    const output = (result: WindowResult<S>): Out | undefined => {
      const { key, start, end, value } = windowing.finish?.(result) ?? result;
      const count = end - start;
      return emit ? emit(value, { key, count }) : ({ key, count, value } as Out);
    };
    this.results = emitter(scope, name, output, out);
    this.input = new Runner(scope, name, 1, this, out);
  }

  attempt(value: In, tree: Tree, key: Key): undefined {
    if (typeof key === 'symbol' && !takesKeyless(value, key)) return;
    const { state } = this;
    const { windowing } = this.parts;
    if (this.policy !== tree.policy) this.policy = tree.policy;
    let cell = state.get(key);
    const counted = cell === undefined ? { seen: 0, entry: windowing.create() } : cell.state;
    const due = windowing.add(counted.entry, value, counted.seen, key, ignore);
    if (cell === undefined) {
      cell = state.add(key, counted);
      this.settings.set(0);
    } else {
      state.touch(cell);
    }
    if (++counted.seen < due) return;
    if (this.close(counted, due, key, tree) === Infinity) state.delete(cell);
  }

  end(): void {
    const { state, parts } = this;
    for (const cell of this.scope.flow.suspending ? [] : state.cells()) {
      const { seen } = cell.state;
      state.delete(cell);
      if (seen % parts.slide > 0) this.close(cell.state, parts.windowing.next(seen), cell.key);
    }
    this.results.end();
  }

  private close({ seen, entry }: Counted, due: number, key: Key, cause?: Tree): number {
    return this.parts.windowing.close(entry, due, key, (window) => {
      const result = { ...window, start: Math.max(0, window.start), end: seen };
      const tree = new Tree(cause ? FOLLOWER : NOBODY, result, this.policy);
      tree.receipt = cause;
      if (cause) [tree.origin, tree.seq] = [cause.origin, cause.seq];
      cause?.retain();
      this.results.push(result, tree, key);
      tree.release();
    });
  }
}

function ignore(): void {}
