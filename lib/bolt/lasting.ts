import { messageOf, show } from '../errors/show.ts';
import { StormError } from '../errors/storm-error.ts';
import { KeyMap } from '../key/key-map.ts';
import { EVERY_KEY, keyId, LOST_KEY, NO_KEY, ownKey, type Key } from '../key/key.ts';
import type { Policy } from '../tuple/policy.ts';
import { nameIn, type Scope } from '../tuple/scope.ts';
import type { Sink } from '../tuple/sink.ts';
import { refusePlain } from '../tuple/stage.ts';
import { Timers } from '../tuple/timers.ts';
import { NOBODY, PLAIN, Tree } from '../tuple/tree.ts';
import { Lane, type LaneOwner } from './lane.ts';
import type { AnyOperator } from './operators.ts';

export interface LastingOptions {
  readonly perKey: boolean;
  readonly ttl: number;
  readonly volatile: boolean;
}

/** Runs stock operators across many values: once for a task, or once for each of its keys. */
export class LastingSink implements Sink<unknown>, LaneOwner {
  private readonly scope: Scope;
  private readonly name: string;
  private readonly operator: AnyOperator;
  private readonly options: LastingOptions;
  private readonly out: Sink<unknown>;
  private readonly lanes = new KeyMap<Lane>();
  private readonly expiry: Timers<Lane> | undefined;
  /** Lanes past their `ttl` whose operators are still at work. */
  private readonly expired = new Set<Lane>();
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
    scope.lifetime.add(() => {
      for (const lane of [...this.lanes.values(), ...this.expired]) lane.stop();
    });
    if (options.ttl < Infinity) {
      this.expiry = new Timers(scope.lifetime, (lane) => {
        this.lanes.delete(lane.key);
        if (!lane.done) this.expired.add(lane);
        lane.endInput();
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
      lane.endInput();
    }
    if (this.options.perKey) this.closeOne();
  }

  emit(lane: Lane, output: unknown): void {
    const { out, policy, scope } = this;
    if (lane.tree) return out.push(output, lane.tree, lane.turnKey);
    if (!policy) return out.push(output, PLAIN, lane.key);
    scope.flow.beginVisit();
    const tree = scope.flow.startTree?.(this, output, policy) ?? new Tree(NOBODY, output, policy);
    out.push(output, tree, this.options.perKey ? lane.key : scope.task.unknownKey);
    tree.release();
    scope.flow.endVisit();
  }

  failed(cause: unknown): void {
    if (!this.policy) return this.scope.fail(cause);
    const message = `an operator failed, and what it held is lost, so the run cannot go on: ${messageOf(cause).replace(/\.?$/, '.')} Do work that can fail in execute() or perTuple().`;
    this.scope.fail(new StormError('TASK_FAILED', message, { component: this.name, cause }));
  }

  completed(lane: Lane): void {
    this.expired.delete(lane);
    this.closeOne();
  }

  private feed(lane: Lane, value: unknown, tree: Tree, key: Key): void {
    lane.feed(value, tree, key);
    if (this.scope.lifetime.closed && this.open > 0) tree.abandon();
  }

  private lane(key: Key): Lane {
    const known = this.lanes.get(key);
    if (known) return known;
    const lane = new Lane(this, ownKey(key));
    this.lanes.set(lane.key, lane);
    this.open++;
    lane.start(this.operator);
    if (this.scope.lifetime.closed) lane.stop();
    return lane;
  }

  private closeOne(): void {
    if (--this.open === 0) this.scope.flow.turn(() => this.out.end());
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
}
