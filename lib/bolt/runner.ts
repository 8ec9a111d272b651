import { StormError } from '../errors/storm-error.ts';
import type { Key } from '../key/key.ts';
import { Backlog } from '../tuple/backlog.ts';
import type { Flow } from '../tuple/flow.ts';
import type { Job } from '../tuple/job-queue.ts';
import { nameIn, type Scope } from '../tuple/scope.ts';
import type { Sink } from '../tuple/sink.ts';
import { refusePlain } from '../tuple/stage.ts';
import { Timed, Timers } from '../tuple/timers.ts';
import { PLAIN, type Tree } from '../tuple/tree.ts';

/** What one kind of bolt does with a tuple. */
export interface Handler<In, Out> {
  /**
   * Makes one attempt. It pushes its outputs and returns nothing, or throws before any effect, or
   * returns a `Call` that it settles later.
   */
  attempt(value: In, tree: Tree, key: Key, failures: number): Call<Out> | undefined;
  /** Every tuple is done and no more will come. Without this, the runner ends its output itself. */
  end?(): void;
  /** Takes the tuples of a checkpoint, where tuples do not come straight to the runner. */
  restore?(value: In, tree: Tree, key: Key): void;
  /** Its calls may wait for one another, as in a child's stdin, which is no work to time out. */
  readonly queues?: boolean;
}

/** An asynchronous attempt. Only its first outcome counts, and none once it has timed out. */
export class Call<Out> extends Timed {
  runner: Runner<unknown, Out> | undefined = undefined;
  job: Job<unknown> | undefined = undefined;
  /** When it began, if it is timed, and how many calls it then stands for. */
  startedAt = 0;
  weight = 1;
  /** If it is not timed: when a sample of the metrics first found it running. */
  seenAt = 0;

  /** The outputs go out only now, so that those of a failed attempt never do. */
  succeed(outputs: readonly Out[]): void {
    this.runner?.conclude(this, outputs, undefined, false);
  }

  fail(error: unknown): void {
    this.runner?.conclude(this, undefined, error, false);
  }

  /**
   * What ran the call has died, for any of its calls. The tuple runs again alone, and spends a
   * retry only if it was already running alone.
   */
  interrupt(error: unknown): void {
    this.runner?.conclude(this, undefined, error, true);
  }

  /** The runner has given the call up: it timed out, or the stream ended. */
  abort(_reason: unknown): void {}
}

/** After this many calls in a row of under a millisecond, only one in `TIMED_ONE_IN` is timed. */
const QUICK_RUN = 64;
const TIMED_ONE_IN = 17;

function runsAlone(call: Call<unknown>): boolean {
  return call.job!.alone;
}

/**
 * Runs a handler once per tuple, with a limit on concurrent calls, timeouts, retries and the order
 * of each key. While nothing waits, a synchronous attempt is one direct call.
 */
export class Runner<In, Out> implements Sink<In> {
  private readonly handler: Handler<In, Out>;
  private readonly out: Sink<Out>;
  private readonly scope: Scope;
  private readonly flow: Flow;
  private readonly backlog: Backlog<In>;
  private readonly concurrency: number;
  private readonly calls: Timers<Call<Out>>;
  private running = 0;
  /** How many calls may run now: 1 while a tuple runs alone, 0 while paused or after the end. */
  private slots: number;
  /** The runner is on the stack, so what arrives must queue. */
  private active = false;
  private ending = false;
  private paused = false;
  private quickCalls = 0;
  private untimedCalls = 0;
  /** Milliseconds of finished calls that were seen, but not timed. */
  private seenWork = 0;

  constructor(
    scope: Scope,
    name: string,
    concurrency: number,
    handler: Handler<In, Out>,
    out: Sink<Out>,
  ) {
    this.handler = handler;
    this.out = out;
    this.scope = scope;
    this.flow = scope.flow;
    this.slots = this.concurrency = concurrency;
    const stage = handler.restore
      ? { push: handler.restore.bind(handler), resume: () => this.resume() }
      : this;
    this.backlog = new Backlog(scope, nameIn(scope, name), stage, true);
    this.calls = new Timers(scope.lifetime, (call) => {
      const error = this.backlog.timeoutError(call.job!);
      // The next call, which may be for the same key, starts only after this one is aborted.
      call.runner = undefined;
      call.abort(error);
      this.conclude(call, undefined, error, false);
    });
    scope.task.host.addWork(scope.lifetime, (now) => this.otherWork(now));
    scope.lifetime.add(() => this.close());
  }

  push(value: In, tree: Tree, key: Key): void {
    if (!this.claim(value, tree, key)) return;
    this.attempt(value, tree, key, undefined);
    this.release();
  }

  /** True if the tuple may be attempted now, which `release` ends. Otherwise the runner takes it. */
  claim(value: In, tree: Tree, key: Key): boolean {
    const { backlog } = this;
    const crowded = backlog.size > 0 && !backlog.queue.admits(key);
    if (tree === PLAIN || this.active || this.running >= this.slots || crowded) {
      this.enqueue(value, tree, key);
      return false;
    }
    this.active = true;
    return true;
  }

  /** The attempt at a claimed tuple threw. */
  retry(value: In, tree: Tree, key: Key, error: unknown): void {
    this.backlog.fail(this.backlog.hold(value, tree, key), error);
  }

  release(): void {
    const { backlog } = this;
    this.active = false;
    if (backlog.size > 0 && backlog.queue.size > 0) this.resume();
  }

  end(): void {
    this.ending = true;
    this.resume();
  }

  /** While paused, tuples wait in the queue, where they cannot time out. */
  setPaused(paused: boolean): void {
    if (paused === this.paused || this.scope.lifetime.closed) return;
    this.paused = paused;
    this.slots = paused ? 0 : this.calls.items().some(runsAlone) ? 1 : this.concurrency;
    if (!paused) this.resume();
  }

  resume(): void {
    if (this.active) return;
    const { backlog } = this;
    const { queue } = backlog;
    this.flow.enter();
    this.active = true;
    while (this.running < this.slots) {
      const job = queue.peek();
      if (!job || (job.alone && this.running > 0)) break;
      queue.shift();
      this.attempt(job.value, job.tree, job.key, job);
    }
    this.active = false;
    backlog.report(queue.size);
    if (this.ending && backlog.size === 0 && this.slots > 0) {
      this.ending = false;
      if (this.handler.end) this.handler.end();
      else this.out.end();
    }
    this.flow.leave();
  }

  conclude(
    call: Call<Out>,
    outputs: readonly Out[] | undefined,
    error: unknown,
    interrupted: boolean,
  ): void {
    const job = call.job as Job<In>;
    const { backlog, flow, active } = this;
    flow.enter();
    this.active = true;
    call.runner = undefined;
    if (this.handler.queues) this.calls.stopInTurn(call);
    else this.calls.stop(call);
    this.running--;
    flow.working--;
    if (this.slots > 0) this.slots = this.concurrency;
    if (call.startedAt > 0) {
      const duration = performance.now() - call.startedAt;
      this.quickCalls = duration < 1 ? Math.min(this.quickCalls + 1, QUICK_RUN) : 0;
      // The calls that it stands for were quick, whatever it has been.
      const work = duration + Math.min(duration, 1) * (call.weight - 1);
      this.scope.task.host.onCall?.(duration, work / this.concurrency);
    } else if (call.seenAt > 0) {
      this.seenWork += performance.now() - call.seenAt;
      this.quickCalls = 0;
    }
    if (outputs) {
      for (const output of outputs) this.out.push(output, job.tree, job.key);
      backlog.finish(job);
    } else if (interrupted && !job.alone && this.concurrency > 1) {
      job.alone = true;
      backlog.queue.addFirst(job);
    } else {
      backlog.fail(job, error);
    }
    this.active = active;
    this.resume();
    flow.leave();
  }

  private enqueue(value: In, tree: Tree, key: Key): void {
    const { backlog } = this;
    if (tree === PLAIN) return refusePlain(this.scope, backlog.name, value);
    backlog.queue.add(backlog.hold(value, tree, key));
    this.resume();
  }

  private attempt(value: In, tree: Tree, key: Key, job: Job<In> | undefined): void {
    let call: Call<Out> | undefined;
    try {
      call = this.handler.attempt(value, tree, key, job === undefined ? 0 : job.failures);
    } catch (error) {
      return this.backlog.fail(job ?? this.backlog.hold(value, tree, key), error);
    }
    if (call !== undefined) this.begin(call, job ?? this.backlog.hold(value, tree, key));
    else if (job !== undefined) this.backlog.finish(job);
  }

  private begin(call: Call<Out>, job: Job<In>): void {
    call.runner = this as Runner<unknown, Out>;
    call.job = job;
    if (this.scope.task.host.onCall) this.time(call);
    this.running++;
    this.flow.working++;
    if (job.alone) this.slots = 1;
    if (this.concurrency > 1) this.backlog.queue.lock(job);
    this.calls.start(call, this.backlog.policyOf(job.tree).timeout);
    if (this.scope.lifetime.closed) this.close();
  }

  private time(call: Call<Out>): void {
    if (++this.untimedCalls < TIMED_ONE_IN && this.quickCalls === QUICK_RUN) return;
    call.weight = this.untimedCalls;
    call.startedAt = performance.now();
    this.untimedCalls = 0;
  }

  private otherWork(now: number): number {
    let work = this.seenWork;
    for (const call of this.calls.items()) work += now - (call.startedAt || (call.seenAt ||= now));
    return work / this.concurrency;
  }

  private close(): void {
    this.slots = 0;
    for (const call of this.calls.items()) {
      call.runner = undefined;
      this.calls.stop(call);
      this.flow.working--;
      call.abort(
        new StormError('STOPPED', 'the stream has ended.', { component: this.backlog.name }),
      );
    }
  }
}
