import type { Key } from '../../key/key.ts';
import { giveUp } from '../../tuple/dead-letter.ts';
import type { Policy } from '../../tuple/policy.ts';
import type { Scope } from '../../tuple/scope.ts';
import type { Sink } from '../../tuple/sink.ts';
import { Tree, type TreeOwner } from '../../tuple/tree.ts';

/** With this many open trees, the child is given no more input. */
const CROWDED = 1000;
/** With this many, its output is no longer read. */
const FULL = 50_000;

/**
 * What a child emits with no open anchor. Each starts a tree of its own, which no spout waits for,
 * so backpressure has to start again here.
 */
export class LooseOutputs implements TreeOwner {
  /** That of the latest input. */
  policy: Policy;
  private readonly scope: Scope;
  private readonly name: string;
  private readonly out: Sink<unknown>;
  private readonly onPressure: () => void;
  private open = 0;

  /** `onPressure` is called when `crowded` or `full` has changed. */
  constructor(scope: Scope, name: string, out: Sink<unknown>, onPressure: () => void) {
    this.policy = scope.policy;
    this.scope = scope;
    this.name = name;
    this.out = out;
    this.onPressure = onPressure;
  }

  get crowded(): boolean {
    return this.open >= CROWDED;
  }

  get full(): boolean {
    return this.open >= FULL;
  }

  deliver(value: unknown, key: Key): void {
    const tree = this.openTree(value);
    this.out.push(value, tree, key);
    tree.release();
  }

  /** Dead-letters an emit that cannot be read, as there is no input to fail in its place. */
  reject(input: unknown, error: unknown): void {
    const { scope } = this;
    const tree = this.openTree(input);
    const casualty = { bolt: this.name, input, error, attempts: 1 };
    const posted = new Promise<void>((resolve) => {
      const settle = (): void => resolve();
      scope.flow.lifetime.add(settle);
      giveUp(scope, tree, scope.task.host.policy ?? this.policy, casualty, () => {
        scope.flow.lifetime.remove(settle);
        tree.release();
        resolve();
      });
    });
    scope.flow.waitFor(posted);
  }

  done(): void {
    const open = this.open--;
    if (open === CROWDED) this.scope.flow.stalled--;
    if (open === CROWDED || open === FULL) this.onPressure();
  }

  private openTree(value: unknown): Tree {
    const open = ++this.open;
    if (open === CROWDED) this.scope.flow.stalled++;
    if (open === CROWDED || open === FULL) this.onPressure();
    return new Tree(this, value, this.policy);
  }
}
