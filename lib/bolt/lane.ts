import { Observable, type Observer, type Subscriber, type Subscription } from 'rxjs';
import { NO_KEY, type Key } from '../key/key.ts';
import { Timed } from '../tuple/timers.ts';
import type { Tree } from '../tuple/tree.ts';
import type { AnyOperator } from './operators.ts';

/** Hears what a lane's operators give. */
export interface LaneOwner {
  emit(lane: Lane, output: unknown): void;
  failed(error: unknown): void;
  completed(lane: Lane): void;
}

const NOBODY: readonly never[] = [];

/**
 * One lasting subscription of a user's operators. Its input is hot and multicast, as a Subject is,
 * at a fraction of a Subject's cost per value and per key.
 */
export class Lane extends Timed implements Observer<unknown> {
  readonly key: Key;
  /** The tuple whose turn it is. */
  tree: Tree | undefined = undefined;
  turnKey: Key = NO_KEY;
  /** Its operators have completed. */
  done = false;
  private readonly owner: LaneOwner;
  private readers: readonly Subscriber<unknown>[] = NOBODY;
  private subscription: Subscription | undefined = undefined;
  private ended = false;

  constructor(owner: LaneOwner, key: Key) {
    super();
    this.owner = owner;
    this.key = key;
  }

  start(operator: AnyOperator): void {
    const input = new Observable((reader) => {
      if (this.ended) reader.complete();
      else this.readers = [...this.readers.filter(({ closed }) => !closed), reader];
    });
    try {
      this.subscription = operator(input).subscribe(this);
    } catch (error) {
      this.error(error);
    }
  }

  /** Outputs that come before this returns are anchored to `tree`. */
  feed(value: unknown, tree: Tree, key: Key): void {
    const { readers, tree: outerTree, turnKey: outerKey } = this;
    this.tree = tree;
    this.turnKey = key;
    for (let i = 0; i < readers.length; i++) if (!readers[i]!.closed) readers[i]!.next(value);
    this.tree = outerTree;
    this.turnKey = outerKey;
  }

  endInput(): void {
    const { readers } = this;
    this.ended = true;
    this.readers = NOBODY;
    for (const reader of readers) reader.complete();
  }

  stop(): void {
    this.subscription?.unsubscribe();
  }

  next(output: unknown): void {
    this.owner.emit(this, output);
  }

  error(error: unknown): void {
    this.owner.failed(error);
  }

  complete(): void {
    this.done = true;
    this.owner.completed(this);
  }
}
