import { messageOf } from '../errors/show.ts';
import { StormError } from '../errors/storm-error.ts';
import type { Target } from '../grouping/router.ts';
import type { Key } from '../key/key.ts';
import { toPortable } from '../runtime/portable.ts';
import { Backlog } from '../tuple/backlog.ts';
import type { Scope } from '../tuple/scope.ts';
import type { Sink } from '../tuple/sink.ts';
import type { Tree } from '../tuple/tree.ts';
import type { Address } from './messages.ts';

export interface Sender {
  /** The targets that have had a tuple fail. */
  readonly retrying: Set<RemoteTarget>;
  /** `value` is portable. */
  add(target: RemoteTarget, value: unknown, tree: Tree, key: Key, failures: number): void;
  /** A target has sent, or given up, tuples that had failed. */
  retried(): void;
}

/** A task on another worker, or a stream of the caller's. */
export class RemoteTarget implements Target<unknown>, Sink<unknown> {
  readonly sink: Sink<unknown> = this;
  readonly local = false;
  readonly load = this;
  readonly queued = 0;
  readonly onRelief = new Set<() => void>();
  readonly address: Address;
  /** How many unacked tuples count as keeping up. `Infinity` where nothing asks. */
  readonly allowance: number;
  unacked = 0;
  private readonly outbox: Sender;
  private readonly scope: Scope;
  private readonly sender: string;
  private backlog: Backlog<unknown> | undefined;

  constructor(outbox: Sender, address: Address, scope: Scope, sender: string, allowance: number) {
    this.outbox = outbox;
    this.address = address;
    this.scope = scope;
    this.sender = sender;
    this.allowance = allowance;
  }

  get held(): number {
    return Math.max(0, this.unacked - this.allowance);
  }

  get waiting(): number {
    return this.backlog?.size ?? 0;
  }

  push(value: unknown, tree: Tree, key: Key): void {
    const { backlog } = this;
    if (backlog && !backlog.queue.admits(key)) {
      backlog.queue.add(backlog.hold(value, tree, key));
      return this.resume();
    }
    this.send(value, tree, key, 0);
  }

  end(): void {}

  resume(): void {
    const backlog = this.backlog!;
    while (backlog.queue.peek()) {
      const job = backlog.queue.shift()!;
      this.send(job.value, job.tree, job.key, job.failures);
      backlog.finish(job);
    }
    this.outbox.retried();
  }

  /** Fails a tuple's attempt here, where it can still be retried or dead-lettered. */
  fail(
    value: unknown,
    tree: Tree,
    key: Key,
    failures: number,
    error: unknown,
    bolt?: string,
  ): void {
    const { scope } = this;
    this.backlog ??= new Backlog<unknown>(scope, scope.task.context.component, this, false);
    this.outbox.retrying.add(this);
    const job = this.backlog.hold(value, tree, key);
    job.failures = failures;
    this.backlog.fail(job, error, undefined, bolt === undefined ? {} : { bolt });
  }

  refuse(value: unknown, tree: Tree, key: Key, cause: unknown): void {
    const component = this.sender;
    const message = `its output cannot be sent to another thread: ${messageOf(cause)}`;
    this.fail(
      value,
      tree,
      key,
      0,
      new StormError('UNSENDABLE', message, { component, cause, permanent: true }),
      component,
    );
  }

  private send(value: unknown, tree: Tree, key: Key, failures: number): void {
    let portable;
    try {
      portable = toPortable(value);
    } catch (cause) {
      return this.refuse(value, tree, key, cause);
    }
    this.outbox.add(this, portable, tree, key, failures);
  }
}
