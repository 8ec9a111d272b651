import { isStormError, StormError } from '../errors/storm-error.ts';
import type { Key } from '../key/key.ts';
import { Roster } from '../key/roster.ts';
import { giveUp, type Casualty } from './dead-letter.ts';
import { Job, JobQueue } from './job-queue.ts';
import { backoffAfter, type Policy } from './policy.ts';
import type { Scope } from './scope.ts';
import type { Holder, Unfinished } from './task.ts';
import { Timers } from './timers.ts';
import type { Tree } from './tree.ts';

export interface Stage<T> {
  push(value: T, tree: Tree, key: Key): void;
  /** A job has come back to the queue, or has left the backlog, without the stage's doing. */
  resume(): void;
  /** Overrides what a checkpoint saves. */
  unfinished?(jobs: Unfinished[]): Unfinished[] | undefined;
}

/**
 * The tuples that one stage holds, and the only place where they are retried. A failed job locks
 * its key, waits out its backoff and returns to the front of the queue; out of retries, it is
 * dead-lettered. The stage decides when and how the queued jobs run.
 */
export class Backlog<T> {
  /** All its jobs: queued, running, or waiting for a retry or for `deadLetter`. */
  size = 0;
  readonly queue = new JobQueue<T>();
  readonly name: string;
  private readonly scope: Scope;
  private readonly stage: Stage<T>;
  private readonly oneByOne: boolean;
  private readonly live: Roster<Job<T>, Job<T>> | undefined;
  private backoffs: Timers<Job<T>> | undefined;
  private reported = 0;

  /** With `oneByOne`, the stage never has two tuples of a key under way. */
  constructor(scope: Scope, name: string, stage: Stage<T>, oneByOne: boolean) {
    this.scope = scope;
    this.name = name;
    this.stage = stage;
    this.oneByOne = oneByOne;
    const { holders } = scope.task.host;
    if (holders) {
      const live = (this.live = new Roster<Job<T>, Job<T>>());
      holders.push({
        unfinished: () =>
          stage.unfinished ? stage.unfinished([...live.values()]) : [...live.values()],
        push: (value, tree, key) => stage.push(value, tree, key),
      } satisfies Holder);
    }
  }

  policyOf(tree: Tree): Policy {
    return this.scope.task.host.policy ?? tree.policy;
  }

  hold(value: T, tree: Tree, key: Key): Job<T> {
    const job = new Job(value, tree, key);
    tree.retain();
    this.count(1);
    this.live?.set(job, job);
    return job;
  }

  finish(job: Job<T>): void {
    this.queue.unlock(job, this.oneByOne);
    this.count(-1);
    this.live?.delete(job);
    job.tree.release();
  }

  /** Records a failed attempt. A `remark` rules out a retry, and says why. */
  fail(job: Job<T>, error: unknown, remark?: string, culprit?: Partial<Casualty>): void {
    const { scope } = this;
    if (scope.lifetime.closed) return;
    const { tree } = job;
    const policy = this.policyOf(tree);
    const attempts = ++job.failures;
    const casualty = { bolt: this.name, input: job.value, ...culprit, error, attempts };
    const retriable = remark === undefined && !(isStormError(error) && error.permanent);
    if (retriable && tree.canRestart()) {
      scope.task.host.onIncident?.({ ...casualty, fate: 'retry' });
      tree.fail({ ...casualty, restart: true });
      this.finish(job);
    } else if (retriable && attempts <= policy.retries) {
      scope.task.host.onIncident?.({ ...casualty, fate: 'retry' });
      this.queue.lock(job);
      this.backoffs ??= new Timers(scope.lifetime, (due) => {
        this.queue.addFirst(due);
        scope.flow.turn(() => this.stage.resume());
      });
      this.backoffs.start(job, backoffAfter(attempts, policy));
    } else {
      let returned = false;
      const done = (): void => {
        this.finish(job);
        if (returned) this.stage.resume();
      };
      giveUp(scope, tree, policy, casualty, done, remark);
      returned = true;
    }
  }

  timeoutError(job: Pick<Job<unknown>, 'value' | 'tree'>, hint = ''): StormError {
    const { timeout } = this.policyOf(job.tree);
    return new StormError('TIMEOUT', `timed out after ${timeout} ms.${hint}`, {
      component: this.name,
      value: job.value,
    });
  }

  /** Tells the grouping in front of the task how many tuples wait here for a free slot. */
  report(queued: number): void {
    if (queued === this.reported) return;
    const { task } = this.scope;
    task.queued += queued - this.reported;
    this.reported = queued;
    if (task.queued === 0) for (const relieve of task.onRelief) relieve();
  }

  private count(change: number): void {
    this.size += change;
    this.scope.flow.jobs += change;
    this.scope.task.host.pending += change;
  }
}
