import { Observable, type Subscriber } from 'rxjs';
import { messageOf } from '../errors/show.ts';
import { StormError } from '../errors/storm-error.ts';
import type { Component } from '../graph/graph.ts';
import { isThenable } from '../tuple/dead-letter.ts';
import type { Flow } from '../tuple/flow.ts';
import { fanOut, type Sink } from '../tuple/sink.ts';
import type { Tree } from '../tuple/tree.ts';
import type { RunOptions } from './run.ts';

/** Which streams the caller listens to. */
export interface Interest {
  /** Those that have a subscriber, as `streamId` names them. */
  readonly streams: readonly string[];
  /** All of bolts' streams that no bolt reads. */
  readonly unconsumed: boolean;
}

export const streamId = (component: string, stream: string): string =>
  JSON.stringify([component, stream]);

export function isWanted(
  interest: Interest,
  component: Component,
  stream: string,
  consumed: boolean,
): boolean {
  return (
    (interest.unconsumed && !consumed && component.kind === 'bolt') ||
    interest.streams.includes(streamId(component.id, stream))
  );
}

/** The caller's end of a run's outputs: the subscribers of `run.output`, and `onOutput`. */
export class Taps {
  /** Promises of `onOutput` that have not settled. A checkpoint waits for them. */
  readonly writes = new Map<PromiseLike<unknown>, Tree[]>();
  private readonly onOutput: RunOptions['onOutput'];
  private readonly onChange: () => void;
  private readonly subscribers = new Map<string, readonly Subscriber<unknown>[]>();
  private outcome: { readonly error: unknown } | 'complete' | undefined;

  constructor(onOutput: RunOptions['onOutput'], onChange: () => void) {
    this.onOutput = onOutput;
    this.onChange = onChange;
  }

  interest(): Interest {
    return { streams: [...this.subscribers.keys()], unconsumed: this.onOutput !== undefined };
  }

  observe(component: string, stream: string): Observable<unknown> {
    const id = streamId(component, stream);
    const update = (
      change: (old: readonly Subscriber<unknown>[]) => Subscriber<unknown>[],
    ): void => {
      const subscribers = change(this.subscribers.get(id) ?? []);
      if (subscribers.length > 0) this.subscribers.set(id, subscribers);
      else this.subscribers.delete(id);
      if (!this.outcome) this.onChange();
    };
    return new Observable((subscriber) => {
      if (this.outcome) return this.conclude(subscriber);
      update((old) => [...old, subscriber]);
      return () => update((old) => old.filter((other) => other !== subscriber));
    });
  }

  /** A sink for those who listen to a stream now, if anyone does. */
  sink(
    flow: Flow,
    component: Component,
    stream: string,
    consumed: boolean,
  ): Sink<unknown> | undefined {
    const sinks: Sink<unknown>[] = (this.subscribers.get(streamId(component.id, stream)) ?? []).map(
      (subscriber) => new SubscriberSink(subscriber, flow),
    );
    if (this.onOutput && isWanted({ streams: [], unconsumed: true }, component, stream, consumed)) {
      sinks.push({
        push: (value, tree) => this.write(flow, component.id, stream, value, tree),
        end: () => {},
      });
    }
    return sinks.length > 0 ? fanOut(sinks) : undefined;
  }

  /** Ends every subscription. Returns whether there was any. */
  close(outcome: { readonly error: unknown } | 'complete'): boolean {
    this.outcome = outcome;
    const all = [...this.subscribers.values()].flat();
    for (const subscriber of all) this.conclude(subscriber);
    return all.length > 0;
  }

  private conclude(subscriber: Subscriber<unknown>): void {
    if (this.outcome === 'complete') subscriber.complete();
    else subscriber.error(this.outcome!.error);
  }

  private write(flow: Flow, component: string, stream: string, value: unknown, tree: Tree): void {
    if (flow.lifetime.closed) return tree.abandon();
    let result: unknown;
    try {
      result = this.onOutput!({ component, stream, value });
    } catch (cause) {
      tree.abandon();
      return flow.fail(outputError(component, cause));
    }
    if (!isThenable(result)) return;
    tree.retain();
    flow.jobs++;
    // A writer may give the same promise for all that goes into one write.
    const waiting = this.writes.get(result);
    if (waiting) return void waiting.push(tree);
    const trees = [tree];
    const write = result;
    this.writes.set(write, trees);
    write.then(
      () => {
        this.writes.delete(write);
        flow.jobs -= trees.length;
        flow.turn(() => trees.forEach((each) => each.release()));
      },
      (cause: unknown) => flow.fail(outputError(component, cause)),
    );
  }
}

function outputError(component: string, cause: unknown): StormError {
  return new StormError('OUTPUT_FAILED', `onOutput failed: ${messageOf(cause)}`, {
    component,
    cause,
  });
}

class SubscriberSink implements Sink<unknown> {
  private readonly subscriber: Subscriber<unknown>;
  private readonly lifetime: Flow['lifetime'];

  constructor(subscriber: Subscriber<unknown>, flow: Flow) {
    this.subscriber = subscriber;
    this.lifetime = flow.lifetime;
  }

  push(value: unknown, tree: Tree): void {
    if (this.lifetime.closed) tree.abandon();
    else this.subscriber.next(value);
  }

  end(): void {}
}
