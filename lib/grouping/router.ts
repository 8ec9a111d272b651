import { messageOf, show } from '../errors/show.ts';
import { isStormError, StormError } from '../errors/storm-error.ts';
import { EVERY_KEY, NO_KEY, toKey, type Key } from '../key/key.ts';
import { Backlog } from '../tuple/backlog.ts';
import type { Job } from '../tuple/job-queue.ts';
import type { Scope } from '../tuple/scope.ts';
import type { Sink } from '../tuple/sink.ts';
import { isTick } from '../tuple/tick.ts';
import { PLAIN, type Tree } from '../tuple/tree.ts';
import { FIRST_TASK, type Choice, type Grouping } from './grouping.ts';

/** A task as its senders see it. */
export interface Target<T> {
  readonly sink: Sink<T>;
  readonly local: boolean;
  readonly load: {
    /** Tuples that wait for a free slot. The task calls `onRelief` when none does any more. */
    readonly queued: number;
    /** Tuples in the task's stock operators, which may or may not be waiting. */
    readonly held: number;
    readonly onRelief: Set<() => void>;
  };
  /** Ends the task's input. Default: `sink.end()`. */
  end?(): void;
}

export function keyReader<T>({ key }: Grouping<T>): ((value: T) => Key) | undefined {
  return key && ((value) => toKey(key(value)));
}

/** Sends each value to the tasks that a grouping chooses, in a pipe, a topology or a worker. */
export class Router<T> implements Sink<T> {
  private readonly scope: Scope;
  private readonly targets: readonly Target<T>[];
  private readonly key: ((value: T) => unknown) | undefined;
  private readonly choose: (value: T, key: Key) => Choice;
  private readonly anyTask: boolean;
  /** Tuples that could not be routed, or that wait for any task to have room. */
  private readonly backlog: Backlog<T>;
  /** Marks the tasks that the grouping has ever chosen, if any of those will do. */
  private readonly eligible: Uint8Array;
  /** The task that gets everything, if there is neither a key to read nor a choice to make. */
  private readonly only: Target<T> | undefined;
  private active = false;
  private onEmpty: (() => void) | undefined;

  constructor(scope: Scope, name: string, grouping: Grouping<T>, targets: readonly Target<T>[]) {
    this.scope = scope;
    this.targets = targets;
    this.key = grouping.key;
    this.anyTask = grouping.anyTask === true && targets.length > 1;
    this.backlog = new Backlog(scope, name, this, false);
    this.choose = grouping.prepare({
      count: targets.length,
      load: (index) => targets[index]!.load.queued + targets[index]!.load.held,
      isLocal: (index) => targets[index]!.local,
    });
    this.only = this.choose === FIRST_TASK && !this.key ? targets[0] : undefined;
    this.eligible = new Uint8Array(this.anyTask ? targets.length : 0);
    if (!this.anyTask) return;
    targets.forEach(({ load }, index) => {
      const resume = (): void => this.resume(index);
      load.onRelief.add(resume);
      scope.lifetime.add(() => load.onRelief.delete(resume));
    });
  }

  push(value: T, tree: Tree, key: Key): void {
    const { backlog, only } = this;
    if (only !== undefined) return only.sink.push(value, tree, key);
    const admitted = backlog.size === 0 || backlog.queue.admits(key);
    if (!admitted || !this.route(value, tree, key, undefined)) this.wait(value, tree, key);
  }

  private wait(value: T, tree: Tree, key: Key): void {
    const { backlog } = this;
    backlog.queue.add(backlog.hold(value, tree, key));
    // Sets the tuple aside if its key is locked, so that it does not block the queue.
    backlog.queue.peek();
    backlog.report(backlog.queue.size);
  }

  end(): void {
    this.whenEmpty(() => {
      for (const target of this.targets) {
        if (target.end) target.end();
        else target.sink.end();
      }
    });
  }

  /** Fails a tuple that its sender could not address. */
  reject(value: T, tree: Tree, error: unknown): void {
    this.refuse(value, tree, NO_KEY, undefined, error);
  }

  /** Calls `then` once no tuple waits here. */
  whenEmpty(then: () => void): void {
    this.onEmpty = then;
    this.resume();
  }

  /** `relieved` is a task that has just found room, which a grouping of many tasks may overlook. */
  resume(relieved = -1): void {
    const { backlog } = this;
    const { queue } = backlog;
    if (this.active || (queue.size === 0 && !this.onEmpty)) return;
    this.scope.flow.enter();
    this.active = true;
    while (queue.peek()) {
      const job = queue.shift()!;
      if (this.route(job.value, job.tree, job.key, job)) continue;
      const target = this.eligible[relieved] ? this.targets[relieved] : undefined;
      if (!target || target.load.queued > 0) {
        queue.addFirst(job);
        break;
      }
      target.sink.push(job.value, job.tree, job.key);
      backlog.finish(job);
    }
    this.active = false;
    backlog.report(queue.size);
    const { onEmpty } = this;
    if (onEmpty && backlog.size === 0) {
      this.onEmpty = undefined;
      onEmpty();
    }
    this.scope.flow.leave();
  }

  /** Returns false if the tuple should wait here for a task with room. */
  private route(value: T, tree: Tree, inherited: Key, job: Job<T> | undefined): boolean {
    const { key: keyOf, choose, targets } = this;
    let key = inherited;
    let choice: Choice;
    let target: Target<T> | undefined;
    try {
      if (keyOf !== undefined) {
        // A tick is for every key, and so for every task.
        if (typeof value === 'object' && isTick(value)) return this.broadcast(value, tree, job);
        key = toKey(keyOf(value));
      }
      choice = choose(value, key);
      if (typeof choice === 'number') target = targets[choice];
      if (target === undefined) this.checkSeveral(choice, value);
    } catch (error) {
      return this.refuse(value, tree, inherited, job, error);
    }
    if (target === undefined) {
      this.pushToEach(choice as readonly number[], value, tree, key);
    } else {
      if (this.anyTask && tree !== PLAIN) {
        this.eligible[choice as number] = 1;
        if (target.load.queued > 0) return false;
      }
      target.sink.push(value, tree, key);
    }
    if (job !== undefined) this.backlog.finish(job);
    return true;
  }

  // The rare cases stand apart, which keeps `route` small enough for the compiler to inline.

  private pushToEach(indexes: readonly number[], value: T, tree: Tree, key: Key): void {
    for (const index of indexes) this.targets[index]!.sink.push(value, tree, key);
  }

  private refuse(value: T, tree: Tree, key: Key, job: Job<T> | undefined, error: unknown): true {
    if (tree === PLAIN) this.scope.fail(this.named(error, value));
    else this.backlog.fail(job ?? this.backlog.hold(value, tree, key), error);
    return true;
  }

  private broadcast(value: T, tree: Tree, job: Job<T> | undefined): true {
    for (const { sink } of this.targets) sink.push(value, tree, EVERY_KEY);
    if (job !== undefined) this.backlog.finish(job);
    return true;
  }

  private checkSeveral(choice: unknown, value: T): void {
    const { length } = this.targets;
    const isTask = (index: number): boolean =>
      Number.isInteger(index) && index >= 0 && index < length;
    if (Array.isArray(choice) && choice.every(isTask)) return;
    const message = `task ${show(choice)} was chosen for ${show(value)}. Choose an integer from 0 to ${length - 1}.`;
    throw new StormError('INVALID_TASK', message, { value, permanent: true });
  }

  private named(error: unknown, value: T): unknown {
    if (!isStormError(error)) return error;
    const component = this.backlog.name;
    return new StormError(error.code, messageOf(error), { component, value, cause: error });
  }
}
