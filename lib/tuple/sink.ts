import type { Key } from '../key/key.ts';
import type { Tree } from './tree.ts';

/**
 * One stage of a running pipeline. Adjacent stages call each other directly, with a tuple spread
 * over three arguments; a `Tuple` object exists only where a user's operator can see it.
 */
export interface Sink<T> {
  /** Never throws: a sink retries, dead-letters or reports its own failures. `tree` is borrowed. */
  push(value: T, tree: Tree, key: Key): void;
  /** No more input. A sink passes this on once it has nothing left to run or retry. */
  end(): void;
  /** It does not read `key`. */
  readonly keyless?: boolean;
  /** The sink to which its `push` only passes tuples on. */
  readonly passesTo?: Sink<T> | undefined;
}

/** Where to push for `sink`, with no hop between. Its `end` is still to be called on `sink`. */
export function shortcut<T>(sink: Sink<T>): Sink<T> {
  return sink.passesTo ?? sink;
}

/** One sink that feeds all of `sinks`. */
export function fanOut<T>(sinks: readonly Sink<T>[]): Sink<T> {
  if (sinks.length === 1) return sinks[0]!;
  return {
    push(value, tree, key): void {
      for (const sink of sinks) sink.push(value, tree, key);
    },
    end(): void {
      for (const sink of sinks) sink.end();
    },
  };
}
