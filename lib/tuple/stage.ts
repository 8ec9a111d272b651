import { isObservable, Observable, type Subscriber } from 'rxjs';
import { show } from '../errors/show.ts';
import { StormError } from '../errors/storm-error.ts';
import { NO_KEY } from '../key/key.ts';
import { Gap, withGap } from './gap.ts';
import { Outlet } from './outlet.ts';
import { nameIn, rootScope, type Scope } from './scope.ts';
import type { Sink } from './sink.ts';
import { PLAIN } from './tree.ts';
import { isTuple } from './tuple.ts';

const CONNECT: unique symbol = Symbol.for('rxstorm.connect');

/** Builds a stage, and all that is upstream of it, in front of `out`. */
export type Connect<T> = (out: Sink<T>, scope: Scope) => void;

/**
 * The Observable of a library stage. Another library stage connects to it directly; any other
 * subscriber gets `Tuple` objects through an `Outlet`.
 */
export function stageOutput<T, Emitted>(name: string, build: Connect<T>): Observable<Emitted> {
  const output = scoped<Emitted>((subscriber, scope, gap) => {
    build(new Outlet(subscriber, scope, name, gap), scope);
  });
  return Object.assign(output, { [CONNECT]: build });
}

/** An Observable whose subscription joins the scope of the library stage downstream, if any. */
export function scoped<T>(
  build: (subscriber: Subscriber<T>, scope: Scope, gap: Gap | undefined) => void,
): Observable<T> {
  return new Observable((subscriber) =>
    withGap(undefined, (gap) => {
      const fail = (error: unknown): void =>
        subscriber.closed ? (gap?.scope ?? scope.flow.outer)?.fail(error) : subscriber.error(error);
      const scope: Scope = gap
        ? { ...gap.scope, lifetime: subscriber, fail }
        : rootScope(subscriber, fail);
      build(subscriber, scope, gap);
    }),
  );
}

/** Feeds `sink` from any Observable, of tuples or of plain values. */
export function connect<T>(source: Observable<unknown>, sink: Sink<T>, scope: Scope): void {
  if (CONNECT in source) return (source[CONNECT] as Connect<T>)(sink, scope);
  const gap = new Gap(scope);
  const take = (item: unknown): void =>
    isTuple(item) ? item.passTo(sink as Sink<unknown>, gap) : sink.push(item as T, PLAIN, NO_KEY);
  // Event time must know every spout behind a `merge` before the first of them runs.
  const together = scope.clocks !== undefined && scope.clocks.length > 0;
  if (together) scope.flow.enter();
  let subscribing = true;
  withGap(gap, () =>
    subscribeWithin(source, scope, {
      // Pipes that the user's code subscribes to while it handles a value are no part of this one.
      next: (item) => (subscribing ? withGap(undefined, () => take(item)) : take(item)),
      complete: () =>
        withGap(undefined, () => gap.whenClear(() => scope.flow.turn(() => sink.end()))),
      error: (error) => withGap(undefined, () => scope.fail(error)),
    }),
  );
  subscribing = false;
  if (together) scope.flow.leave();
}

/** Subscribes so that the end of `lifetime` stops even a source that has not yet returned. */
export function subscribeWithin<T>(
  source: Observable<T>,
  { lifetime }: Pick<Scope, 'lifetime'>,
  observer: { next(value: T): void; complete(): void; error(error: unknown): void },
): void {
  new Observable<T>((subscriber) => {
    lifetime.add(subscriber);
    if (!subscriber.closed) source.subscribe(subscriber);
  }).subscribe(observer);
}

/** An operator from one function that puts the stage's sink in front of `out`. */
export function stageOperator<In, Out, From, To>(
  name: string,
  createSink: (out: Sink<Out>, scope: Scope) => Sink<In>,
): (source: Observable<From>) => Observable<To> {
  return (source) =>
    stageOutput<Out, To>(name, (out, scope) => connect(source, createSink(out, scope), scope));
}

/** Checks what a user's operator returned, since a plain function of values is a likely mistake. */
export function piped<T>(component: string, result: Observable<T>): Observable<T> {
  if (isObservable(result)) return result;
  const message = `expected an operator, which returns an Observable, but the function returned ${show(result)}. Wrap a function of values in map() or execute().`;
  throw new StormError('INVALID_ARGUMENT', message, { component, value: result, permanent: true });
}

/** Errors the stream because a stage that needs tuples was given a plain value. */
export function refusePlain(scope: Scope, name: string, value: unknown): void {
  const message = `expected a tuple, but got ${show(value)}. Start the pipe with spout(), and wrap stock operators that change values in perTuple() or perTask().`;
  scope.fail(new StormError('NOT_A_TUPLE', message, { component: nameIn(scope, name), value }));
}
