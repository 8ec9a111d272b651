import { asyncScheduler, Subscription } from 'rxjs';
import { Call, Runner, type Handler } from '../bolt/runner.ts';
import { checkOptions, DELAY, FUNCTION, type Rule, type Rules } from '../errors/check.ts';
import { show } from '../errors/show.ts';
import { StormError } from '../errors/storm-error.ts';
import type { Key } from '../key/key.ts';
import type { Bolt } from '../tuple/bolt.ts';
import { nameIn, type Scope } from '../tuple/scope.ts';
import type { Sink } from '../tuple/sink.ts';
import { stageOperator } from '../tuple/stage.ts';
import { isTick } from '../tuple/tick.ts';
import type { Tree } from '../tuple/tree.ts';
import { randomFrom, SEED } from './random.ts';

/** What happens to tuples on their way into a bolt. Ticks are spared. */
export interface Faults<T = unknown> {
  /** The share of attempts that fail, from 0 to 1. These never use up a tuple's last attempt. */
  readonly fail?: number;
  /** The share of attempts that hang until they time out. Nor do these. */
  readonly hang?: number;
  /** Picks the values that fail every attempt. */
  poison?(value: T): boolean;
  /** The share of tuples that arrive twice, as they may after a crash. */
  readonly duplicate?: number;
  /** Milliseconds that a task spends on each tuple, or a range of them. */
  readonly delay?: number | readonly [least: number, most: number];
  /** Holds each tuple back for up to this many milliseconds, while those of other keys pass it. */
  readonly reorder?: number;
  /** The same seed gives the same faults. Default 0. */
  readonly seed?: number;
}

const NAME = 'injectFaults';
const SHARE: Rule = ['a number from 0 to 1', (n) => typeof n === 'number' && n >= 0 && n <= 1];
const isRange = (range: unknown): boolean =>
  Array.isArray(range) && range.length === 2 && range.every(DELAY[1]) && range[0] <= range[1];

export const FAULT_RULES: Rules<Faults> = {
  fail: SHARE,
  hang: SHARE,
  poison: FUNCTION,
  duplicate: SHARE,
  delay: [`${DELAY[0]}, or [least, most]`, (delay) => DELAY[1](delay) || isRange(delay)],
  reorder: DELAY,
  seed: SEED,
};

/**
 * A bolt that passes its tuples on, unreliably. Put it in front of the bolt under test.
 *
 * @example
 * spout(orders).pipe(replay(), injectFaults({ fail: 0.2, duplicate: 0.1 }), execute(save), ack())
 */
export function injectFaults<T>(faults: Faults<T>): Bolt<T, T> {
  checkOptions<Faults>(NAME, faults, FAULT_RULES);
  return stageOperator(NAME, (out: Sink<T>, scope) => {
    const handler = new FaultHandler(faults, scope, out);
    return new Runner(scope, NAME, faults.reorder ? Infinity : 1, handler, out);
  });
}

/** Under `from: 'root'` all the stages of a tree spend the same retries, so they count together. */
const spentOnRoot = new WeakMap<Tree, number>();

class Delayed<T> extends Call<T> {
  alarm = Subscription.EMPTY;

  override abort(): void {
    this.alarm.unsubscribe();
  }
}

class FaultHandler<T> implements Handler<T, T> {
  private readonly faults: Faults<T>;
  private readonly scope: Scope;
  private readonly out: Sink<T>;
  private readonly random: () => number;

  constructor(faults: Faults<T>, scope: Scope, out: Sink<T>) {
    const { component, taskIndex } = scope.task.context;
    this.faults = faults;
    this.scope = scope;
    this.out = out;
    this.random = randomFrom(`${faults.seed ?? 0}/${component}/${taskIndex}`);
  }

  attempt(value: T, tree: Tree, key: Key, failures: number): Call<T> | undefined {
    if (isTick(value)) {
      this.out.push(value, tree, key);
      return undefined;
    }
    const { faults, random } = this;
    const { fail = 0, hang = 0, duplicate = 0, delay = 0, reorder = 0 } = faults;
    const draw = random();
    const struck = draw < fail + hang && this.spendRetry(tree, failures);
    if (struck && draw >= fail) return new Call();
    const error = struck || faults.poison?.(value) ? this.error(value) : undefined;
    const outputs = random() < duplicate ? [value, value] : [value];
    const [least, most] = typeof delay === 'number' ? [delay, delay] : delay;
    if (most + reorder === 0) {
      if (error) throw error;
      for (const output of outputs) this.out.push(output, tree, key);
      return undefined;
    }
    const call = new Delayed<T>();
    call.alarm = asyncScheduler.schedule(
      () => (error ? call.fail(error) : call.succeed(outputs)),
      Math.round(least + random() * (most - least) + random() * reorder),
    );
    return call;
  }

  /** Whether the tuple can bear another failure. With no retries at all, a fault must still show. */
  private spendRetry(tree: Tree, failures: number): boolean {
    const retries = Math.max(1, (this.scope.task.host.policy ?? tree.policy).retries);
    if (!tree.canRestart()) return failures < retries;
    const roots = [...tree.tops()];
    if (roots.some((root) => (spentOnRoot.get(root) ?? 0) >= retries)) return false;
    for (const root of roots) spentOnRoot.set(root, (spentOnRoot.get(root) ?? 0) + 1);
    return true;
  }

  private error(value: T): StormError {
    const component = nameIn(this.scope, NAME);
    const message = `a failure was injected for ${show(value)}.`;
    return new StormError('INJECTED_FAULT', message, { component, value });
  }
}
