import { Subscription, type Subscriber } from 'rxjs';
import { show } from '../errors/show.ts';
import { StormError } from '../errors/storm-error.ts';
import { NO_KEY, type Key } from '../key/key.ts';
import { Backlog } from './backlog.ts';
import type { Gap } from './gap.ts';
import type { Job } from './job-queue.ts';
import { nameIn, type Scope } from './scope.ts';
import type { Sink } from './sink.ts';
import type { Unfinished } from './task.ts';
import { Timers } from './timers.ts';
import { PLAIN, type Tree } from './tree.ts';
import { Loan, Tuple, type Lender, type LoanState } from './tuple.ts';

const FORGOTTEN =
  ' It was never acked, failed or passed on. If filter, take or map dropped it, wrap that in perTuple() or perTask(); a hand-written bolt must call ack() or fail().';
const UNDELIVERABLE =
  'Its input had ended, so it could not be delivered again; execute() and perTuple() can retry to the last. ';

/**
 * Where tuples leave the library for a user's operators. It lends each as a `Tuple`, times out those
 * that stay unsettled, and delivers failed ones again. Plain values just pass.
 */
export class Outlet implements Sink<unknown>, Lender {
  private readonly subscriber: Subscriber<unknown>;
  /** Its lifetime outlasts the subscriber's while tuples are out. */
  private readonly scope: Scope;
  private readonly backlog: Backlog<unknown>;
  private readonly timeouts: Timers<Loan>;
  /** Absent if no library stage is known downstream, so that the subscriber must settle. */
  private gap: Gap | undefined;
  /** Loans made during the current delivery. Only those that outlast it need a timer. */
  private fresh: Loan[] = [];
  /** The loan that is being delivered. */
  private lending: Loan | undefined;
  /** The job that the current delivery retries. */
  private retrying: Job<unknown> | undefined;
  private watched = 0;
  private busy = false;
  private settledAny = false;
  private ended = false;
  private completed = false;

  constructor(subscriber: Subscriber<unknown>, scope: Scope, after: string, gap: Gap | undefined) {
    this.subscriber = subscriber;
    this.scope = { ...scope, lifetime: new Subscription() };
    this.backlog = new Backlog<unknown>(
      this.scope,
      nameIn(scope, `the bolt after ${after}`),
      this,
      false,
    );
    this.timeouts = new Timers(this.scope.lifetime, (loan) => this.expire(loan));
    if (gap) this.meet(gap);
    subscriber.add(() => this.update());
  }

  push(value: unknown, tree: Tree, key: Key): void {
    if (tree === PLAIN) {
      const { task } = this.scope;
      const outer = task.turnKey;
      if (key !== NO_KEY) task.turnKey = key;
      this.subscriber.next(value);
      task.turnKey = outer;
    } else if (this.subscriber.closed) {
      tree.abandon();
    } else {
      if (!this.lending && this.backlog.queue.admits(key)) this.deliver(value, tree, key, 0);
      else this.backlog.queue.add(this.backlog.hold(value, tree, key));
      if (this.busy || this.watched + this.backlog.size > 0) this.resume();
    }
  }

  end(): void {
    this.ended = true;
    this.resume();
  }

  resume(): void {
    if (this.lending) return;
    const { backlog, subscriber } = this;
    this.scope.flow.enter();
    while (!subscriber.closed && backlog.queue.peek()) {
      const job = (this.retrying = backlog.queue.shift()!);
      this.deliver(job.value, job.tree, job.key, job.failures);
      if (this.retrying) backlog.finish(job);
      this.retrying = undefined;
    }
    this.update();
    // Operators in a gap may be holding tuples until the input ends. A last subscriber is not.
    if (this.ended && !this.completed && backlog.size === 0 && (this.gap || this.watched === 0)) {
      this.completed = true;
      if (this.gap) subscriber.complete();
      else this.scope.flow.afterClosing(() => subscriber.complete());
    }
    this.scope.flow.leave();
  }

  unfinished(jobs: Unfinished[]): Unfinished[] | undefined {
    // Stock operators carry tuples along unchanged. A hand-written bolt's children have no way in,
    // and their open anchor would make them twice.
    const loans = this.timeouts.items();
    return loans.some((loan) => loan.anchors || loan.emitted) ? undefined : [...loans, ...jobs];
  }

  pass(loan: Loan, sink: Sink<unknown>, gap: Gap): void {
    const { flow } = this.scope;
    if (!this.gap) {
      this.meet(gap);
      const refusal = flow.outer && flow.refusal?.(gap.keepsakes());
      if (refusal) return this.scope.fail(refusal);
    }
    flow.beginVisit();
    // Settling can end the stream's input, which must come after this tuple.
    loan.state = 'passed on';
    sink.push(loan.value, loan.tree, loan.key);
    this.settle(loan, 'passed on');
    flow.endVisit();
  }

  watch(loan: Loan): void {
    if (this.lending) {
      this.fresh.push(loan);
    } else {
      this.timeouts.start(loan, this.backlog.policyOf(loan.tree).timeout);
      this.count(1);
      this.update();
    }
  }

  settle(loan: Loan, state: LoanState, error?: unknown): void {
    const { flow } = this.scope;
    flow.beginVisit();
    loan.state = state;
    this.settledAny ||= state !== 'expired';
    if (loan.line) this.count(-1);
    this.timeouts.stopInTurn(loan);
    if (state === 'failed' || state === 'expired') this.recall(loan, error, loan.value);
    loan.tree.release();
    this.resume();
    flow.endVisit();
  }

  misuse({ value, state }: Loan, action: string): void {
    const message = `the tuple ${show(value)} was ${action} after it had been ${state}. Emit its children first, then ack it, fail it or pass it on, once.`;
    this.scope.fail(
      new StormError('SETTLED_TWICE', message, { component: this.backlog.name, value }),
    );
  }

  private meet(gap: Gap): void {
    this.gap = gap;
    gap.scope.lifetime.add(this.scope.lifetime);
    if (gap.scope.flow !== this.scope.flow) this.scope.flow.join(gap.scope.flow);
    gap.mark(this, this.busy);
  }

  private deliver(value: unknown, tree: Tree, key: Key, failures: number): void {
    const loan = new Loan(this, value, tree, key);
    loan.failures = failures;
    tree.retain();
    this.lending = loan;
    this.subscriber.next(new Tuple(loan));
    this.lending = undefined;
    if (loan.state === 'open') this.watch(loan);
    const { fresh } = this;
    if (fresh.length === 0) return;
    this.fresh = [];
    for (const child of fresh) if (child.state === 'open') this.watch(child);
  }

  /** Nothing can be put between two hand-written bolts, so a child is retried from its anchors. */
  private recall(loan: Loan, error: unknown, input: unknown): void {
    if (loan.recalled) return;
    loan.recalled = true;
    if (loan.anchors) {
      for (const anchor of loan.anchors) (anchor.lender as Outlet).recall(anchor, error, input);
      return;
    }
    let job = this.retrying;
    if (job && loan === this.lending) this.retrying = undefined;
    else job = this.backlog.hold(loan.value, loan.tree, loan.key);
    job.failures = loan.failures;
    // A subscriber is not yet closed while its completion flushes a buffer.
    const remark = this.completed || this.subscriber.closed ? UNDELIVERABLE : undefined;
    this.backlog.fail(job, error, remark, { input });
  }

  private expire(loan: Loan): void {
    this.count(-1);
    if (this.gap || this.settledAny) {
      this.settle(loan, 'expired', this.backlog.timeoutError(loan, FORGOTTEN));
      return;
    }
    const { value } = loan;
    const message = `no tuple was ever acked, and ${show(value)} has timed out. End the pipe with ack().`;
    this.scope.fail(
      new StormError('MISSING_ACK', message, { component: this.backlog.name, value }),
    );
  }

  private count(change: number): void {
    this.watched += change;
    this.scope.task.held += change;
    this.scope.task.host.pending += change;
  }

  private update(): void {
    // An operator such as `take` that unsubscribes will never settle what it still holds.
    const abandoned = this.subscriber.closed && !this.completed;
    const busy = !abandoned && this.watched + this.backlog.size > 0;
    if (busy !== this.busy) {
      this.busy = busy;
      this.gap?.mark(this, busy);
    }
    if (this.subscriber.closed && !busy) this.scope.lifetime.unsubscribe();
  }
}
