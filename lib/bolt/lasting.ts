import { defer, Subject } from 'rxjs';
import { messageOf, show } from '../errors/show.ts';
import { StormError } from '../errors/storm-error.ts';
import { KeyMap } from '../key/key-map.ts';
import { EVERY_KEY, keyId, LOST_KEY, NO_KEY, type Key } from '../key/key.ts';
import type { Policy } from '../tuple/policy.ts';
import { nameIn, type Scope } from '../tuple/scope.ts';
import type { Sink } from '../tuple/sink.ts';
import { refusePlain } from '../tuple/stage.ts';
import { Timed, Timers } from '../tuple/timers.ts';
import { NOBODY, PLAIN, Tree } from '../tuple/tree.ts';
import type { AnyOperator } from './operators.ts';

export interface LastingOptions {
  readonly perKey: boolean;
  readonly ttl: number;
  readonly volatile: boolean;
}

/** One subscription of the user's operators. */
class Lane extends Timed {
  readonly input = new Subject<unknown>();
  readonly key: Key;
  /** The tuple whose turn it is. */
  tree: Tree | undefined = undefined;
  turnKey: Key = NO_KEY;

  constructor(key: Key) {
    super();
    this.key = key;
  }
}

/** Runs stock operators across many values: once for a task, or once for each of its keys. */
export class LastingSink implements Sink<unknown> {
  private readonly scope: Scope;
  private readonly name: string;
  private readonly operator: AnyOperator;
  private readonly options: LastingOptions;
  private readonly out: Sink<unknown>;
  private readonly lanes = new KeyMap<Lane>();
  private readonly expiry: Timers<Lane> | undefined;
  private readonly subscriptions = new Set<{ unsubscribe(): void }>();
  /** Subscriptions that have not completed, and the input until it has ended. */
  private open = 1;
  /** The policy of outputs that start their own trees. Absent if the values are plain. */
  private policy: Policy | undefined;

  constructor(scope: Scope, operator: AnyOperator, options: LastingOptions, out: Sink<unknown>) {
    const name = options.perKey ? 'perKey' : 'perTask';
    this.scope = scope;
    this.name = nameIn(scope, name);
    this.operator = operator;
    this.options = options;
    this.out = out;
    this.policy = scope.policy;
    scope.task.host.keepsakes.push({ name, volatile: options.volatile });
    scope.lifetime.add(() => this.subscriptions.forEach((each) => each.unsubscribe()));
    if (options.ttl < Infinity) {
      this.expiry = new Timers(scope.lifetime, (lane) => {
        this.lanes.delete(lane.key);
        lane.input.complete();
      });
    }
    if (!options.perKey) {
      // With one subscription, its completion is the end of the output, whatever the input does.
      this.open = 0;
      this.lane(NO_KEY);
    }
  }

  push(value: unknown, tree: Tree, key: Key): void {
    const { perKey, ttl } = this.options;
    if (this.scope.lifetime.closed) return tree.abandon();
    if (tree === PLAIN && !perKey) return refusePlain(this.scope, this.name, value);
    this.policy = tree === PLAIN ? undefined : tree.policy;
    if (!perKey) return this.feed(this.lane(NO_KEY), value, tree, key);
    if (key === EVERY_KEY) {
      for (const lane of this.lanes.values()) this.feed(lane, value, tree, lane.key);
      return;
    }
    if (key === LOST_KEY || (key === NO_KEY && (tree === PLAIN || !this.scope.task.keyOf))) {
      key = key === LOST_KEY ? key : this.recoverKey(value);
      if (typeof key === 'symbol') return this.refuseKeyless(value, tree);
    }
    const lane = this.lane(key);
    this.expiry?.start(lane, ttl);
    this.feed(lane, value, tree, key);
  }

  end(): void {
    for (const lane of this.lanes.values()) {
      this.expiry?.stop(lane);
      lane.input.complete();
    }
    if (this.options.perKey) this.closeOne();
  }

  private feed(lane: Lane, value: unknown, tree: Tree, key: Key): void {
    const { tree: outerTree, turnKey } = lane;
    lane.tree = tree;
    lane.turnKey = key;
    lane.input.next(value);
    lane.tree = outerTree;
    lane.turnKey = turnKey;
    if (this.scope.lifetime.closed && this.open > 0) tree.abandon();
  }

  private lane(key: Key): Lane {
    const known = this.lanes.get(key);
    if (known) return known;
    const lane = new Lane(key);
    this.lanes.set(key, lane);
    this.open++;
    const subscription = defer(() => this.operator(lane.input)).subscribe({
      next: (output) => this.emit(lane, output),
      error: (error: unknown) => this.refuse(error),
      complete: () => this.scope.flow.turn(() => this.closeOne()),
    });
    this.subscriptions.add(subscription);
    subscription.add(() => this.subscriptions.delete(subscription));
    if (this.scope.lifetime.closed) subscription.unsubscribe();
    return lane;
  }

  private emit(lane: Lane, output: unknown): void {
    if (lane.tree) return this.out.push(output, lane.tree, lane.turnKey);
    if (!this.policy) return this.out.push(output, PLAIN, lane.key);
    const key = this.options.perKey ? lane.key : this.scope.task.unknownKey;
    const { flow } = this.scope;
    const tree =
      flow.startTree?.(this, output, this.policy) ?? new Tree(NOBODY, output, this.policy);
    this.out.push(output, tree, key);
    tree.release();
  }

  private closeOne(): void {
    if (--this.open === 0) this.out.end();
  }

  /** A plain value sheds its key in a stock operator. Reading it again must give the same one. */
  private recoverKey(value: unknown): Key {
    const { keyOf, turnKey } = this.scope.task;
    try {
      const key = keyOf ? keyOf(value as never) : NO_KEY;
      return turnKey === NO_KEY || keyId(turnKey) === keyId(key) ? key : NO_KEY;
    } catch {
      return NO_KEY;
    }
  }

  private refuseKeyless(value: unknown, tree: Tree): void {
    tree.abandon();
    const message = `cannot tell the key of ${show(value)}. Put perKey() first in the pipeline of a fields or partial key grouping, with the other operators inside it.`;
    this.scope.fail(new StormError('NO_KEY', message, { component: this.name, value }));
  }

  private refuse(cause: unknown): void {
    if (!this.policy) return this.scope.fail(cause);
    const message = `an operator failed, and what it held is lost, so the run cannot go on: ${messageOf(cause)}. Do work that can fail in execute() or perTuple().`;
    this.scope.fail(new StormError('TASK_FAILED', message, { component: this.name, cause }));
  }
}
