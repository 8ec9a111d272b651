import { Observable, type Observer, type Subscription } from 'rxjs';
import type { Key } from '../key/key.ts';
import { shortcut, type Sink } from '../tuple/sink.ts';
import type { Tree } from '../tuple/tree.ts';
import type { AnyOperator } from './operators.ts';
import { Call, type Handler } from './runner.ts';

/** Watches one value's subscription, and keeps the outputs until completion shows that they count. */
class Attempt implements Observer<unknown> {
  readonly outputs: unknown[] = [];
  outcome: 'complete' | { error: unknown } | undefined = undefined;
  /** Made only if the subscription outlasts its turn. */
  call: Subscribed | undefined = undefined;

  next(output: unknown): void {
    this.outputs.push(output);
  }

  error(error: unknown): void {
    this.outcome = { error };
    this.call?.fail(error);
  }

  complete(): void {
    this.outcome = 'complete';
    this.call?.succeed(this.outputs);
  }
}

class Subscribed extends Call<unknown> {
  private readonly subscription: Subscription;

  constructor(subscription: Subscription) {
    super();
    this.subscription = subscription;
  }

  override abort(): void {
    this.subscription.unsubscribe();
  }
}

export class PerTupleHandler implements Handler<unknown, unknown> {
  private readonly operator: AnyOperator;
  private readonly out: Sink<unknown>;

  constructor(operator: AnyOperator, out: Sink<unknown>) {
    this.operator = operator;
    this.out = shortcut(out);
  }

  attempt(value: unknown, tree: Tree, key: Key): Call<unknown> | undefined {
    const attempt = new Attempt();
    // `of(value)` would take a value that has a `schedule` method for a scheduler.
    const one = new Observable((subscriber) => {
      subscriber.next(value);
      subscriber.complete();
    });
    const subscription = this.operator(one).subscribe(attempt);
    const { outcome, outputs } = attempt;
    if (outcome === undefined) return (attempt.call = new Subscribed(subscription));
    if (outcome !== 'complete') throw outcome.error;
    for (let i = 0; i < outputs.length; i++) this.out.push(outputs[i], tree, key);
    return undefined;
  }
}
