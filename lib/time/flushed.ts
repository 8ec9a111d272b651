import type { Key } from '../key/key.ts';
import { KeyedState } from '../state/keyed-state.ts';
import type { Scope } from '../tuple/scope.ts';

/**
 * How far the end of an input has closed each key's windows, ahead of the watermark. It is kept by
 * key because tasks end one by one: a checkpoint may hold values that others have yet to apply.
 */
export class Flushed {
  private readonly state: KeyedState<number>;
  /** Whether the watermark alone shows that all up to `time` is late. */
  private readonly passed: (time: number) => boolean;
  private latest = -Infinity;

  constructor(
    scope: Scope,
    { name, volatile }: { readonly name: string; readonly volatile: boolean },
    passed: (time: number) => boolean,
  ) {
    this.passed = passed;
    this.state = new KeyedState<number>(scope, {
      name,
      volatile,
      onRestore: ({ state }) => (this.latest = Math.max(this.latest, state)),
    });
  }

  /** Whether `time` belongs to a result of `key` that has been flushed. */
  covers(key: Key, time: number): boolean {
    return time < this.latest && time < this.until(key);
  }

  until(key: Key): number {
    return this.state.get(key)?.state ?? -Infinity;
  }

  add(key: Key, time: number): void {
    const cell = this.state.get(key);
    if (!cell) this.state.add(key, time);
    else if (time > cell.state) this.state.set(cell, time);
    this.latest = Math.max(this.latest, time);
  }

  /** The watermark has risen. */
  onWatermark(): void {
    if (this.latest === -Infinity || !this.passed(this.latest)) return;
    this.prune();
    this.latest = -Infinity;
  }

  prune(): void {
    for (const cell of this.state.cells()) if (this.passed(cell.state)) this.state.delete(cell);
  }
}
