import { Subscription } from 'rxjs';
import type { Key } from '../key/key.ts';
import { Roster } from '../key/roster.ts';
import { Backlog } from '../tuple/backlog.ts';
import { NO_REPLAY, type Policy } from '../tuple/policy.ts';
import { nameIn, type Scope } from '../tuple/scope.ts';
import type { Sink } from '../tuple/sink.ts';
import { refusePlain } from '../tuple/stage.ts';
import { BRANCH, branch, PLAIN, type Tree, type TreeOwner } from '../tuple/tree.ts';

export function replaySink<T>(scope: Scope, policy: Policy, out: Sink<T>): Sink<T> {
  if (policy.from === 'root') return new RootReplay(scope, policy, out);
  return new PolicySink(scope, policy, out);
}

/** Replay from the failure is done by the stage that failed. It only needs the tree's policy. */
class PolicySink<T> implements Sink<T> {
  private readonly scope: Scope;
  private readonly policy: Policy;
  private readonly out: Sink<T>;

  constructor(scope: Scope, policy: Policy, out: Sink<T>) {
    this.scope = scope;
    this.policy = policy;
    this.out = out;
  }

  push(value: T, tree: Tree, key: Key): void {
    if (tree.policy === this.policy) return this.out.push(value, tree, key);
    if (tree === PLAIN) return refusePlain(this.scope, 'replay', value);
    // The stages before a second `replay` keep the policy of the first.
    const own = branch([tree]);
    own.policy = this.policy;
    this.out.push(value, own, key);
    own.release();
  }

  end(): void {
    this.out.end();
  }
}

interface Run<T> {
  readonly value: T;
  readonly key: Key;
  readonly failures: number;
}

/** Runs a failed tree again from the top, once all that was left of it has finished. */
class RootReplay<T> implements Sink<T>, TreeOwner {
  private readonly scope: Scope;
  private readonly policy: Policy;
  private readonly out: Sink<T>;
  private readonly backlog: Backlog<T>;
  private readonly open = new Roster<Tree, Tree>();
  private state: 'running' | 'ending' | 'ended' = 'running';

  constructor(scope: Scope, policy: Policy, out: Sink<T>) {
    this.policy = policy;
    this.out = out;
    // Its last trees may outlast the stages upstream.
    const lifetime = new Subscription();
    this.scope = { ...scope, lifetime };
    scope.lifetime.add(() => {
      this.seal();
      if (this.open.size > 0) scope.flow.adopt(lifetime);
      else lifetime.unsubscribe();
    });
    this.backlog = new Backlog(this.scope, nameIn(scope, 'replay'), this, false);
  }

  push(value: T, tree: Tree, key: Key): void {
    if (tree === PLAIN) return refusePlain(this.scope, 'replay', value);
    if (tree.policy === NO_REPLAY) tree.policy = this.policy;
    this.run(tree, { value, key, failures: 0 });
  }

  end(): void {
    this.state = 'ending';
    this.scope.flow.stalled++;
    this.scope.flow.whenQuiet.add(this.endIfDone);
    this.scope.flow.turn();
  }

  resume(): void {
    const { queue } = this.backlog;
    while (queue.peek()) {
      const job = queue.shift()!;
      this.run(job.tree, job);
      this.backlog.finish(job);
    }
  }

  done(tree: Tree): void {
    this.open.delete(tree);
    const { failure } = tree;
    if (failure?.restart) {
      const { value, key, failures } = tree.receipt as Run<T>;
      const job = this.backlog.hold(value, tree.parents![0]!, key);
      job.failures = failures;
      tree.failure = undefined;
      const remark =
        this.state === 'ended' ? 'The input had ended, so it could not run again. ' : undefined;
      this.backlog.fail(job, failure.error, remark, { bolt: failure.bolt, input: failure.input });
    }
    BRANCH.done(tree);
  }

  private run(parent: Tree, run: Run<T>): void {
    const tree = branch([parent], this);
    tree.policy = this.policy;
    tree.restartable = true;
    tree.receipt = run;
    this.open.set(tree, tree);
    this.out.push(run.value, tree, run.key);
    tree.release();
  }

  /**
   * The end of input waits while a bolt may yet fail a tree, but not for tuples in stock operators,
   * which may be waiting for that very end. If those fail later, they are retried where they fail.
   */
  private readonly endIfDone = (): boolean => {
    const { flow } = this.scope;
    if (this.backlog.size > 0 || (this.open.size > 0 && flow.jobs > 0)) return false;
    this.seal();
    this.out.end();
    return true;
  };

  /** No tree can run again from here. */
  private seal(): void {
    const { flow } = this.scope;
    if (this.state === 'ending') flow.stalled--;
    this.state = 'ended';
    flow.whenQuiet.delete(this.endIfDone);
    for (const tree of this.open.values()) tree.restartable = false;
  }
}
