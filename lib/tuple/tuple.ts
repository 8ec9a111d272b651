import { NO_KEY, type Key } from '../key/key.ts';
import type { Gap } from './gap.ts';
import type { Sink } from './sink.ts';
import { Timed } from './timers.ts';
import { branch, type Tree } from './tree.ts';

const BRAND: unique symbol = Symbol.for('rxstorm.tuple');

/** `expired` tuples timed out, or descend from one that had; whatever happens to them is ignored. */
export type LoanState = 'open' | 'acked' | 'failed' | 'passed on' | 'expired';

/** The stage that lent a tuple to a user's operators. */
export interface Lender {
  /** A new loan is in the user's hands. */
  watch(loan: Loan): void;
  /** An open loan has been settled, with `error` if it failed. */
  settle(loan: Loan, state: LoanState, error?: unknown): void;
  /** The user did `action` to a tuple that was no longer open. */
  misuse(loan: Loan, action: string): void;
  /** An open loan has reached `sink`, the library stage below `gap`. */
  pass(loan: Loan, sink: Sink<unknown>, gap: Gap): void;
}

/** The books of one `Tuple`. While open, it has one hold on `tree`. */
export class Loan extends Timed {
  readonly lender: Lender;
  readonly value: unknown;
  readonly tree: Tree;
  readonly key: Key;
  state: LoanState = 'open';
  /** The tuples that a hand-written bolt emitted it from. Absent if the lender made it. */
  anchors: readonly Loan[] | undefined = undefined;
  /** It has children, which pushing it again would repeat. */
  emitted = false;
  /** The failed attempts at this value before this one. */
  failures = 0;
  /** It, or a descendant, has failed, and the lender has taken the value back. */
  recalled = false;

  constructor(lender: Lender, value: unknown, tree: Tree, key: Key) {
    super();
    this.lender = lender;
    this.value = value;
    this.tree = tree;
    this.key = key;
  }
}

/**
 * A value in a tuple tree, for hand-written bolts. Settle each tuple once: ack it, fail it, or pass
 * it on downstream.
 *
 * @example
 * mergeMap((line: Tuple<string>) => {
 *   const words = line.value.split(' ').map((word) => line.emit(word));
 *   line.ack();
 *   return words;
 * })
 */
export class Tuple<T> {
  readonly value: T;
  readonly #loan: Loan;

  /** @internal */
  constructor(loan: Loan) {
    this.value = loan.value as T;
    this.#loan = loan;
  }

  /**
   * Makes a child tuple, anchored to this one and to any further `anchors`: their trees stay open
   * until it is settled. Send it downstream.
   */
  emit<Child>(value: Child, anchors?: readonly Tuple<unknown>[]): Tuple<Child> {
    const own = this.#loan;
    if (anchors === undefined && own.state === 'open') return childOf([own], value);
    const parents = [...new Set([own, ...(anchors ?? []).map((tuple) => tuple[BRAND]())])];
    const open = parents.filter((parent) => parent.state === 'open');
    const settled = parents.find(({ state }) => state !== 'open' && state !== 'expired');
    settled?.lender.misuse(settled, 'used as an anchor');
    if (open.length < parents.length) {
      // The child holds what an expired anchor gave, which will be given again: so must the rest.
      const stillborn = new Loan(own.lender, value, own.tree, NO_KEY);
      stillborn.state = 'expired';
      const error = new Error('it was joined with a tuple that had timed out');
      for (const parent of open) {
        parent.lender.settle(parent, 'failed', error);
        parent.state = 'expired';
      }
      return new Tuple(stillborn);
    }
    return childOf(parents, value);
  }

  /** This bolt is done with the tuple. */
  ack(): void {
    this.#settle('acked');
  }

  /** Has the tuple retried, or dead-lettered once it is out of retries. */
  fail(error: unknown = new Error('the bolt failed the tuple')): void {
    this.#settle('failed', error);
  }

  /** @internal Hands the tuple to a library stage. */
  passTo(sink: Sink<T>, gap: Gap): void {
    const loan = this.#loan;
    if (loan.state === 'open') loan.lender.pass(loan, sink as Sink<unknown>, gap);
    else this.#settle('passed on');
  }

  /** @internal */
  [BRAND](): Loan {
    return this.#loan;
  }

  #settle(state: LoanState, error?: unknown): void {
    const loan = this.#loan;
    if (loan.state === 'open') loan.lender.settle(loan, state, error);
    else if (loan.state !== 'expired') loan.lender.misuse(loan, state);
  }
}

/** The first anchor gives the child its lender and its key. */
function childOf<T>(anchors: readonly Loan[], value: T): Tuple<T> {
  const { lender, tree, key } = anchors[0]!;
  const single = anchors.length === 1;
  if (single) tree.retain();
  const child = new Loan(
    lender,
    value,
    single ? tree : branch(anchors.map((each) => each.tree)),
    key,
  );
  child.anchors = anchors;
  for (const anchor of anchors) anchor.emitted = true;
  lender.watch(child);
  return new Tuple(child);
}

export function isTuple(value: unknown): value is Tuple<unknown> {
  return (
    typeof value === 'object' && value !== null && (value as Tuple<unknown>)[BRAND] !== undefined
  );
}

/** A tuple's value, or a plain value itself. */
export type ValueOf<T> = T extends Tuple<infer Value> ? Value : T;
