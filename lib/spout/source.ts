import type { Subscription } from 'rxjs';
import type { TaskContext } from '../tuple/task.ts';

export const SOURCE: unique symbol = Symbol.for('rxstorm.source');
/** A reader has nothing now, and will call `wake`. */
export const WAIT: unique symbol = Symbol.for('rxstorm.wait');
/** A reader has nothing more. */
export const END: unique symbol = Symbol.for('rxstorm.end');
/** A reader met a record that it cannot decode, and has put it in `unreadable`. */
export const UNREADABLE: unique symbol = Symbol.for('rxstorm.unreadable');

export type Read<T> = T | typeof WAIT | typeof END | typeof UNREADABLE;

/** What a spout task gives its reader. */
export interface Feed {
  /** A source divides its input by `taskIndex` and `taskCount`. */
  readonly task: TaskContext;
  /** What `position()` gave at the checkpoint that this run resumes from, if any. */
  readonly position: unknown;
  /** The state behind this source is in a store, so positions matter. */
  readonly checkpointed: boolean;
  /** Ends when the reader is closed. */
  readonly lifetime: Subscription;
  /** There may be something to read again. */
  wake(): void;
  /** The source has discarded a value. `reason` follows "because" in what `onFail` is told. */
  drop(value: unknown, reason?: string): void;
  /** Errors the stream. */
  fail(error: unknown): void;
}

/** One task's view of a source. The spout reads only while it has room, and never after `END`. */
export interface Reader<T> {
  read(): Read<T>;
  /** Called once the spout can be woken, for a source that pushes as soon as it is subscribed to. */
  start?(): void;
  /** Set by `read` to what `settle` needs to know of the value that it returned. */
  readonly receipt?: unknown;
  /** Set by a `read` that returns `UNREADABLE`. It is dead-lettered with no retries. */
  readonly unreadable?: { readonly value: unknown; readonly error: unknown };
  /** Set by `read` in a source whose partitions each have their own order of event time. */
  readonly partition?: string;
  /** The partitions that it reads now: true once caught up, `'ended'` if no more will ever come. */
  partitions?(): ReadonlyMap<string, boolean | 'ended'>;
  /**
   * A value's tree is done, or dead-lettered if there is a `failure`, and the source may forget
   * it. With checkpoints, this waits until the state that the value fed is stored.
   */
  settle?(receipt: unknown, failure: { readonly error: unknown } | undefined): void;
  /** Plain data from which a new reader goes on after the last value that this one returned. */
  position?(): unknown;
  /** How many values the source holds that have not been read. */
  lag?(): number;
  /** The run was deactivated or activated. The spout does not read in between. */
  setActive?(active: boolean): void;
  /** The run is stopping: return what cannot be read again later, then `END`. Default: `END` now. */
  drain?(): void;
  /** Called once, after the last `settle`, or earlier if the run is cut short. The run waits. */
  close?(): void | Promise<void>;
}

/** A connector: a source that divides itself among tasks, and may know its position. */
export interface Source<T> {
  readonly [SOURCE]: true;
  /** What errors call it, such as `lines`. */
  readonly name: string;
  /** Its readers acknowledge values to a broker or another process, in `settle`. */
  readonly acknowledges?: boolean;
  open(feed: Feed): Reader<T>;
}

export function isSource(input: unknown): input is Source<unknown> {
  return typeof input === 'object' && input !== null && SOURCE in input;
}
