import type { Subscriber } from 'rxjs';
import type { Scope } from '../tuple/scope.ts';
import type { Sink } from '../tuple/sink.ts';
import { refusePlain } from '../tuple/stage.ts';
import { PLAIN, type Tree } from '../tuple/tree.ts';

/** The end of every tree. Returning from `push` without a hold is the ack. */
export class AckSink<T> implements Sink<T> {
  readonly keyless = true;
  private readonly subscriber: Subscriber<T>;
  private readonly scope: Scope;

  constructor(subscriber: Subscriber<T>, scope: Scope) {
    this.subscriber = subscriber;
    this.scope = scope;
  }

  push(value: T, tree: Tree): void {
    if (tree === PLAIN) refusePlain(this.scope, 'ack', value);
    else if (this.subscriber.closed) tree.abandon();
    else this.subscriber.next(value);
  }

  end(): void {
    this.scope.flow.afterClosing(() => this.subscriber.complete());
  }
}
