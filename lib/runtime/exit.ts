import { freeze } from 'immer';
import { show } from '../errors/show.ts';
import type { Sink } from '../tuple/sink.ts';
import type { Logger } from '../tuple/task.ts';
import { PLAIN, type Tree } from '../tuple/tree.ts';
import type { Meter } from './meter.ts';

/** Where a component's tasks on one worker send their outputs. */
export interface Emitter {
  emit(value: unknown, tree: Tree): void;
  /** One of the tasks has emitted its last. */
  taskEnded(): void;
}

/** Where a task's outputs leave it. */
export class Exit implements Sink<unknown> {
  ended = false;
  /** Holds the end back. Whoever sets it calls `end` again while `endIsDue`. */
  mayEnd = (): boolean => true;
  endIsDue = false;
  /** Takes a value that a bolt gave without a tuple, as one that ends in `ack()` does. */
  onPlain: ((value: unknown) => void) | undefined;
  readonly debug: Logger | undefined;
  private readonly meter: Meter;
  private readonly emitter: Emitter;

  constructor(meter: Meter, emitter: Emitter, debug: Logger | undefined) {
    this.meter = meter;
    this.emitter = emitter;
    this.debug = debug;
  }

  push(value: unknown, tree: Tree): void {
    const { meter } = this;
    if (tree === PLAIN) return this.onPlain?.(value);
    meter.emitted++;
    if (!meter.timing && this.debug === undefined) this.emitter.emit(value, tree);
    else this.watch(value, tree);
  }

  end(): void {
    this.endIsDue = !this.mayEnd();
    if (this.endIsDue) return;
    this.ended = true;
    this.emitter.taskEnded();
  }

  private watch(value: unknown, tree: Tree): void {
    if (this.debug) {
      this.debug.debug(`emit ${show(value)}`);
      freeze(value, true);
    }
    const start = performance.now();
    this.emitter.emit(value, tree);
    this.meter.downstream += performance.now() - start;
  }
}
