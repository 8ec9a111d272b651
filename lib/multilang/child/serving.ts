import { Subscription } from 'rxjs';
import { StormError } from '../../errors/storm-error.ts';
import type { Key } from '../../key/key.ts';
import type { Policy } from '../../tuple/policy.ts';
import { rootScope, type Scope } from '../../tuple/scope.ts';
import { isStreamed } from '../../tuple/stream.ts';
import { Task } from '../../tuple/task.ts';
import { fieldsOf, toNamedFields } from '../fields.ts';
import { DEFAULT_STREAM } from '../protocol.ts';
import { connectToParent, type Parent } from './parent.ts';

/** Milliseconds that a child whose stdin has ended may go without finishing anything. */
export const LAST_CALL = 2000;

/** Makes this process a child that does `work`, and exits once that is over. */
export function serve(work: (parent: Parent) => Promise<void>): void {
  const run = async (): Promise<void> => {
    const parent = await connectToParent();
    try {
      await work(parent);
    } catch (error) {
      parent.reportError(error);
      throw error;
    } finally {
      // A parent that has stopped reading must not keep this process alive.
      setTimeout(() => process.exit(1), 5 * LAST_CALL).unref();
      await parent.close();
    }
  };
  run().then(
    () => process.exit(0),
    (error: unknown) => {
      console.error(error);
      process.exit(1);
    },
  );
}

/** The stages of one served component, from their start to the end of their clean-up. */
export class Serving {
  readonly scope: Scope;
  /** Settles after `stop`, once clean-up is over or has had its time. */
  readonly over: Promise<void>;
  private settle!: (failure: { readonly error: unknown } | undefined) => void;
  private failure: { readonly error: unknown } | undefined;

  constructor(parent: Parent, policy: Policy, keyOf?: (value: never) => Key) {
    const root = rootScope(new Subscription(), (error) => {
      this.failure ??= { error };
      this.stop();
    });
    this.scope = { ...root, policy, task: new Task(parent.task, root.task.host, keyOf) };
    this.over = new Promise((resolve, reject) => {
      this.settle = (failure) => (failure ? reject(failure.error as Error) : resolve());
    });
  }

  readonly stop = (): void => {
    const { lifetime, flow } = this.scope;
    if (lifetime.closed) return;
    lifetime.unsubscribe();
    const timer = setTimeout(() => this.settle(this.failure), LAST_CALL);
    flow.afterClosing(() => {
      clearTimeout(timer);
      this.settle(this.failure);
    });
  };
}

/** The stream of an output, and its fields as that stream declares them. */
export function address(
  parent: Parent,
  output: unknown,
): [stream: string, fields: readonly unknown[]] {
  if (!isStreamed(output)) {
    return [DEFAULT_STREAM, toNamedFields(output, fieldsOf(parent.streams, DEFAULT_STREAM))];
  }
  const { stream, value, taskId } = output;
  if (taskId !== undefined) {
    const message = `an emit to task ${taskId} would kill a Storm worker, which cannot read a direct emit from a child. Use a fields grouping on a routing field.`;
    throw new StormError('DIRECT_EMIT', message, { value, permanent: true });
  }
  return [stream, toNamedFields(value, fieldsOf(parent.streams, stream))];
}

export function wrongRole(component: string, role: string, remedy: string): StormError {
  const message = `the parent runs this program as a ${role}. Call ${remedy}(), or change the topology.`;
  return new StormError('WRONG_ROLE', message, { component });
}
