import {
  isObservable,
  Subject,
  type Observable,
  type ObservableInput,
  type Subscription,
} from 'rxjs';
import type { Component, Graph } from '../graph/graph.ts';
import { openReader } from '../spout/readers.ts';
import {
  END,
  SOURCE,
  WAIT,
  type Feed,
  type Read,
  type Reader,
  type Source,
} from '../spout/source.ts';
import type { RunOptions } from './run.ts';
import { errorIn } from './running-task.ts';

/**
 * A source of the app's, opened once for a whole run. An Observable is subscribed to at once, so
 * that nothing is missed while the run starts. With `keep`, values stay here until a checkpoint
 * covers them, which lets a run that recovers from a worker's death read them again.
 */
export class LiveInput implements Source<unknown> {
  readonly [SOURCE] = true;
  readonly name: string;
  private readonly openInner: () => Reader<unknown>;
  private readonly keep: boolean;
  private inner: Reader<unknown> | undefined;
  private feed: Feed | undefined;
  private readonly dropped: unknown[] = [];
  /** The values from position `base` on. */
  private kept: unknown[] = [];
  private base: number | undefined;
  private next = 0;
  private ended = false;

  constructor(
    component: Component,
    source: ObservableInput<unknown>,
    keep: boolean,
    lifetime: Subscription,
    failRun: (error: unknown) => void,
  ) {
    const fail = (error: unknown): void => failRun(errorIn(component.id, error));
    this.name = component.id;
    this.keep = keep;
    const task = { taskIndex: 0, taskCount: 1 } as Feed['task'];
    const feed = {
      task,
      position: undefined,
      checkpointed: false,
      lifetime,
      fail,
      wake: () => this.feed?.wake(),
      drop: (value: unknown) => (this.feed ? this.feed.drop(value) : void this.dropped.push(value)),
    };
    this.openInner = () => {
      const inner = (this.inner = openReader(source, feed, component.config, component.id));
      lifetime.add(() => void Promise.resolve(inner.close?.()).catch(fail));
      inner.start?.();
      return inner;
    };
    if (isObservable(source)) this.openInner();
  }

  open(feed: Feed): Reader<unknown> {
    const inner = this.inner ?? this.openInner();
    this.feed = feed;
    for (const value of this.dropped.splice(0)) feed.drop(value);
    this.next = (feed.position as number | undefined) ?? 0;
    this.base ??= this.next;
    return {
      read: () => this.read(inner),
      position: () => this.next,
      lag: () => (inner.lag?.() ?? 0) + Math.max(0, this.base! + this.kept.length - this.next),
      drain: () => (inner.drain ? inner.drain() : void (this.ended = true)),
    };
  }

  /** A checkpoint has been stored at `position`. */
  forget(position: number): void {
    this.kept = this.kept.slice(position - this.base!);
    this.base = position;
  }

  private read(inner: Reader<unknown>): Read<unknown> {
    if (this.next - this.base! < this.kept.length) return this.kept[this.next++ - this.base!];
    const value = this.ended ? END : inner.read();
    if (value === END) this.ended = true;
    if (value === END || value === WAIT) return value;
    if (this.keep) this.kept.push(value);
    this.next++;
    return value;
  }
}

/** The input spouts, and those on a Subject: what the app sends right after `run()` must be caught. */
export function openInputs(
  { components }: Graph,
  { inputs, store }: RunOptions,
  lifetime: Subscription,
  fail: (error: unknown) => void,
): LiveInput[] {
  return components.flatMap((component) => {
    if (component.kind === 'bolt') return [];
    const source =
      component.kind === 'input'
        ? inputs![component.id]!
        : isHot(component.source) && component.source;
    return source === false
      ? []
      : new LiveInput(component, source, store !== undefined, lifetime, fail);
  });
}

/** Whether it is a Subject. `source` is the one trace that `pipe` and `asObservable` leave of one. */
export function isHot(observable: unknown): observable is Observable<unknown> {
  if (!isObservable(observable)) return false;
  return observable instanceof Subject || isHot((observable as { source?: unknown }).source);
}
