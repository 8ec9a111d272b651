import { StormError } from '../errors/storm-error.ts';
import type { Key } from '../key/key.ts';
import { Backlog } from '../tuple/backlog.ts';
import { isThenable } from '../tuple/dead-letter.ts';
import type { Job } from '../tuple/job-queue.ts';
import { nameIn, type Scope } from '../tuple/scope.ts';
import type { Sink } from '../tuple/sink.ts';
import { refusePlain } from '../tuple/stage.ts';
import { Timed, Timers } from '../tuple/timers.ts';
import { branch, PLAIN, type Tree } from '../tuple/tree.ts';
import { LazyContext, type CallContext } from './call-context.ts';
import { toOutputs, type Outputs } from './execute.ts';

export type BatchFunction<In, Out> = (values: In[], context: CallContext) => Outputs<Out>;

export interface BatchLimits {
  readonly size: number;
  readonly time: number;
  /** Milliseconds that a call may take, in place of the replay policy's. */
  readonly timeout?: number;
}

interface BatchCall<In> {
  readonly jobs: Job<In>[];
  readonly context: LazyContext;
  readonly startedAt: number;
}

/**
 * Makes one call at a time for many tuples. When a call for several fails, they return to the queue
 * unblamed and the next call takes half as many; each success doubles that again. Only a tuple that
 * fails alone spends a retry, so one poison value among n costs O(log² n) calls at worst.
 */
export class BatchSink<In, Out> implements Sink<In> {
  private readonly scope: Scope;
  private readonly size: number;
  private readonly time: number;
  private readonly timeout: number | undefined;
  private readonly fn: BatchFunction<In, Out>;
  private readonly out: Sink<Out>;
  private readonly backlog: Backlog<In>;
  private readonly timers: Timers<Timed>;
  private readonly linger = new Timed();
  private readonly nudge = new Timed();
  private readonly deadline = new Timed();
  private call: BatchCall<In> | undefined;
  private limit: number;
  /** How many tuples at the front of the queue go out without waiting for a full batch. */
  private overdue = 0;
  private active = false;
  private ending = false;

  constructor(
    scope: Scope,
    name: string,
    { size, time, timeout }: BatchLimits,
    fn: BatchFunction<In, Out>,
    out: Sink<Out>,
  ) {
    this.scope = scope;
    this.limit = this.size = size;
    this.time = time;
    this.timeout = timeout;
    this.fn = fn;
    this.out = out;
    this.backlog = new Backlog(scope, nameIn(scope, name), this, false);
    scope.task.host.traits.add('batch');
    this.timers = new Timers(scope.lifetime, (timer) => scope.flow.turn(() => this.ring(timer)));
    scope.task.host.addWork(scope.lifetime, (now) => now - (this.call?.startedAt ?? now));
    scope.lifetime.add(() => {
      scope.flow.whenQuiet.delete(this.flushIfAwaited);
      this.abort(new StormError('STOPPED', 'the stream has ended.', { component: name }));
    });
  }

  push(value: In, tree: Tree, key: Key): void {
    const { backlog, scope } = this;
    if (tree === PLAIN) return refusePlain(scope, backlog.name, value);
    backlog.queue.add(backlog.hold(value, tree, key));
    if (backlog.queue.size >= this.limit) return this.pump();
    if (!this.linger.line) this.wait();
    // Tuples from a stock operator's timer come one by one: let the rest of them arrive first.
    if (!scope.flow.inTurn && scope.flow.stalled > 0 && !this.nudge.line) {
      this.timers.start(this.nudge, 0);
    }
  }

  end(): void {
    this.ending = true;
    this.pump();
  }

  resume(): void {
    this.overdue = this.backlog.queue.size;
    this.pump();
  }

  private readonly flushIfAwaited = (): boolean => {
    if (this.scope.flow.stalled === 0 || this.backlog.queue.size === 0) return false;
    if (this.call || this.nudge.line) return false;
    this.resume();
    return true;
  };

  private wait(): void {
    this.timers.start(this.linger, this.time);
    this.scope.flow.whenQuiet.add(this.flushIfAwaited);
  }

  private ring(timer: Timed): void {
    if (timer === this.linger) this.resume();
    if (timer !== this.deadline) return;
    const call = this.call!;
    const error = this.backlog.timeoutError(call.jobs[0]!);
    this.measure(call);
    this.abort(error);
    this.blame(call.jobs, error);
    this.pump();
  }

  private pump(): void {
    if (this.active) return;
    const { backlog, scope } = this;
    const { queue } = backlog;
    scope.flow.enter();
    this.active = true;
    while (!this.call && !scope.lifetime.closed && queue.peek()) {
      if (queue.size < this.limit && this.overdue <= 0 && !this.ending) break;
      this.start(this.take());
    }
    this.active = false;
    if (queue.size === 0) {
      this.overdue = 0;
      this.timers.stop(this.linger);
      scope.flow.whenQuiet.delete(this.flushIfAwaited);
    } else if (!this.linger.line && this.overdue < queue.size) {
      this.wait();
    }
    backlog.report(Math.max(0, queue.size - this.size));
    if (this.ending && backlog.size === 0) {
      this.ending = false;
      this.out.end();
    }
    scope.flow.leave();
  }

  /**
   * A tuple that has failed before goes alone. Before event time a call keeps to one origin, since
   * the times in the outputs of several would not tell how far any one of them has come.
   */
  private take(): Job<In>[] {
    const { queue } = this.backlog;
    const { clocks, flow, task } = this.scope;
    const timed = clocks
      ? clocks.length > 0
      : flow.beforeEventTime.includes(task.context.component);
    const first = queue.shift()!;
    const fits = (job?: Job<In>): boolean =>
      job?.failures === 0 && (!timed || job.tree.origin === first.tree.origin);
    const jobs = [first];
    while (jobs.length < this.limit && first.failures === 0 && fits(queue.peek())) {
      jobs.push(queue.shift()!);
    }
    this.overdue = Math.max(0, this.overdue - jobs.length);
    return jobs;
  }

  private start(jobs: Job<In>[]): void {
    const { fn, scope } = this;
    const context = new LazyContext(scope.task.context);
    context.attempt = jobs[0]!.failures + 1;
    const call = (this.call = { jobs, context, startedAt: performance.now() });
    scope.flow.working++;
    let result: unknown;
    try {
      result = fn(
        jobs.map((job) => job.value),
        context,
      );
    } catch (error) {
      return this.conclude(call, undefined, { error });
    }
    if (!isThenable(result)) return this.conclude(call, result);
    this.timers.start(this.deadline, this.timeout ?? this.backlog.policyOf(jobs[0]!.tree).timeout);
    Promise.resolve(result).then(
      (outputs) => this.conclude(call, outputs),
      (error: unknown) => this.conclude(call, undefined, { error }),
    );
  }

  private conclude(call: BatchCall<In>, result: unknown, thrown?: { error: unknown }): void {
    if (this.call !== call) return;
    const { active, scope } = this;
    scope.flow.enter();
    this.active = true;
    this.endCall();
    this.measure(call);
    if (thrown) this.blame(call.jobs, thrown.error);
    else this.emit(call.jobs, result);
    this.active = active;
    this.pump();
    scope.flow.leave();
  }

  private emit(jobs: Job<In>[], result: unknown): void {
    let outputs: readonly Out[];
    try {
      outputs = toOutputs(result);
    } catch (error) {
      // The call itself succeeded, so halving the batch would only repeat its effects.
      for (const job of jobs) this.backlog.fail(job, error);
      return;
    }
    if (outputs.length > 0) {
      const tree = branch(jobs.map((job) => job.tree));
      for (const output of outputs) this.out.push(output, tree, this.scope.task.unknownKey);
      tree.release();
    }
    for (const job of jobs) this.backlog.finish(job);
    this.limit = Math.min(this.size, this.limit * 2);
  }

  private blame(jobs: Job<In>[], error: unknown): void {
    if (jobs.length === 1) {
      this.backlog.fail(jobs[0]!, error);
      return;
    }
    this.limit = Math.ceil(jobs.length / 2);
    this.overdue += jobs.length;
    for (const job of jobs.toReversed()) this.backlog.queue.addFirst(job);
  }

  private measure({ startedAt }: BatchCall<In>): void {
    const duration = performance.now() - startedAt;
    this.scope.task.host.onCall?.(duration, duration);
  }

  private abort(reason: unknown): void {
    const { call } = this;
    if (!call) return;
    this.endCall();
    call.context.abort(reason);
  }

  private endCall(): void {
    this.call = undefined;
    this.scope.flow.working--;
    this.timers.stop(this.deadline);
  }
}
