import { Call } from '../../bolt/runner.ts';
import { Roster } from '../../key/roster.ts';
import type { Sink } from '../../tuple/sink.ts';
import { branch } from '../../tuple/tree.ts';

/** An output with several anchors. It goes out when the child has acked them all. */
interface Joint {
  readonly value: unknown;
  readonly anchors: readonly ShellCall[];
  unacked: number;
}

/** A tuple that has been sent to a child, and what the child has emitted from it. */
export class ShellCall extends Call<unknown> {
  readonly id: number;
  readonly outputs: unknown[] = [];
  joints: Set<Joint> | undefined = undefined;
  acked = false;
  private readonly onAbort: (call: ShellCall, reason: unknown) => void;

  constructor(id: number, onAbort: (call: ShellCall, reason: unknown) => void) {
    super();
    this.id = id;
    this.onAbort = onAbort;
  }

  override abort(reason: unknown): void {
    this.onAbort(this, reason);
  }
}

/** How many failed tuples are remembered, so that what a child still emits from them is dropped. */
const MAX_FAILED = 100_000;

/**
 * The tuples that a child has, oldest first. Outputs wait here until their anchors are acked, so
 * those of an attempt that fails never go out. A tuple is done once it is acked and all its outputs
 * are out; if one is discarded because another anchor failed, the tuple runs again too.
 */
export class Ledger {
  readonly open = new Roster<number, ShellCall>();
  private readonly failed = new Set<number>();
  private readonly out: Sink<unknown>;

  constructor(out: Sink<unknown>) {
    this.out = out;
  }

  hasFailed(id: number): boolean {
    return this.failed.has(id);
  }

  addJoint(value: unknown, anchors: readonly ShellCall[]): void {
    const joint = { value, anchors, unacked: anchors.filter((call) => !call.acked).length };
    if (joint.unacked === 0) return this.deliver(joint);
    for (const call of anchors) (call.joints ??= new Set()).add(joint);
  }

  ack(call: ShellCall): void {
    call.acked = true;
    if (!call.joints) return this.complete(call);
    for (const joint of call.joints) {
      if (--joint.unacked > 0) continue;
      this.deliver(joint);
      for (const anchor of joint.anchors) {
        anchor.joints!.delete(joint);
        if (anchor.acked && anchor.joints!.size === 0) this.complete(anchor);
      }
    }
    if (call.joints.size === 0) this.complete(call);
  }

  /** Fails a tuple, and every tuple that shares an undelivered output with it. */
  fail(first: ShellCall, error: unknown): void {
    const calls = new Set([first]);
    const joints = new Set<Joint>();
    for (const call of calls) {
      this.open.delete(call.id);
      this.failed.add(call.id);
      for (const joint of call.joints ?? []) {
        if (!joints.has(joint)) for (const anchor of joint.anchors) calls.add(anchor);
        joints.add(joint);
      }
    }
    this.forgetOldFailures();
    for (const call of calls) {
      if (call === first) call.fail(error);
      else call.interrupt(error);
    }
  }

  /** The child has died with all its tuples. */
  interruptAll(error: unknown): void {
    // Each goes back to the front of the queue.
    const calls = [...this.open.values()].toReversed();
    this.open.clear();
    this.failed.clear();
    for (const call of calls) call.interrupt(error);
  }

  private complete(call: ShellCall): void {
    this.open.delete(call.id);
    call.succeed(call.outputs);
  }

  private deliver({ value, anchors }: Joint): void {
    const tree = branch(anchors.map((call) => call.job!.tree));
    this.out.push(value, tree, anchors[0]!.job!.key);
    tree.release();
  }

  private forgetOldFailures(): void {
    if (this.failed.size < 2 * MAX_FAILED) return;
    for (const id of this.failed) if (this.failed.size > MAX_FAILED) this.failed.delete(id);
  }
}
