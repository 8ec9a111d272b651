import type { Observable, Subscription } from 'rxjs';
import { TestScheduler, type RunHelpers } from 'rxjs/testing';
import { afterEach, beforeEach, expect, vi } from 'vitest';

export interface Watched<T> {
  readonly values: T[];
  error: unknown;
  completed: boolean;
  /** Milliseconds from the subscription to the completion or the error. */
  endedAt: number | undefined;
  subscription: Subscription;
}

/** Subscribes, and records what happens from then on. */
export function watch<T>(source: Observable<T>): Watched<T> {
  const start = Date.now();
  const seen = { values: [] as T[], completed: false } as Watched<T>;
  seen.subscription = source.subscribe({
    next: (value) => seen.values.push(value),
    error: (error: unknown) => Object.assign(seen, { error, endedAt: Date.now() - start }),
    complete: () => Object.assign(seen, { completed: true, endedAt: Date.now() - start }),
  });
  return seen;
}

/** Puts a file's tests on a virtual clock that, unlike TestScheduler's, also runs promises. */
export function useVirtualTime(): void {
  beforeEach(() => {
    vi.useFakeTimers({
      now: 0,
      toFake: ['setTimeout', 'clearTimeout', 'setInterval', 'clearInterval', 'Date'],
      loopLimit: 1_000_000,
    });
  });
  afterEach(() => void vi.useRealTimers());
}

export const advance = (ms: number) => vi.advanceTimersByTimeAsync(ms);
export const sleep = (ms: number) => new Promise<void>((resolve) => setTimeout(resolve, ms));

/** Runs a stream to its end in virtual time, and checks that it ends and leaves no timer of ours. */
export async function finish<T>(source: Observable<T>): Promise<Watched<T>> {
  const timers = vi.spyOn(globalThis, 'setInterval');
  const cleared = vi.spyOn(globalThis, 'clearInterval');
  const seen = watch(source);
  await advance(0);
  while (seen.endedAt === undefined && vi.getTimerCount() > 0) {
    await vi.advanceTimersToNextTimerAsync();
  }
  // RxJS schedules with setInterval, and `sleep` with setTimeout.
  const stopped = new Set(cleared.mock.calls.map(([timer]) => timer));
  const left = timers.mock.results.filter(({ value }) => !stopped.has(value));
  timers.mockRestore();
  cleared.mockRestore();
  expect(seen.endedAt, 'the stream hangs').toBeDefined();
  expect(left.length, 'timers that outlive the stream').toBe(0);
  return seen;
}

/** The values of a stream that must complete. */
export async function valuesOf<T>(source: Observable<T>): Promise<T[]> {
  const { values, error } = await finish(source);
  if (error !== undefined) throw error;
  return values;
}

/** The error of a stream that must fail. */
export async function errorOf(source: Observable<unknown>) {
  const { error } = await finish(source);
  expect(error, 'the stream did not fail').toBeInstanceOf(Error);
  return error as Error & { code: string; component: string; value: unknown };
}

/** Matches an error by its code and parts of its message. */
export function stormError(code: string, message: string | RegExp = '') {
  const text =
    typeof message === 'string' ? expect.stringContaining(message) : expect.stringMatching(message);
  return expect.objectContaining({ name: 'StormError', code, message: text });
}

export function marbles(run: (helpers: RunHelpers) => void): void {
  new TestScheduler((actual, expected) => expect(actual).toEqual(expected)).run(run);
}

export const upTo = (count: number) => Array.from({ length: count }, (_, index) => index);
export const sorted = (numbers: readonly number[]) => numbers.toSorted((a, b) => a - b);

export function* naturals(): Generator<number> {
  for (let n = 0; ; n++) yield n;
}

/** A function that throws the first `times` that it is called with each of `values`. */
export function failOn<T>(values: readonly T[], times = 1): (value: T) => void {
  const left = new Map(values.map((value) => [value, times]));
  return (value) => {
    if (!left.get(value)) return;
    left.set(value, left.get(value)! - 1);
    throw new Error(`no ${String(value)}`);
  };
}

/** Seeded numbers from 0 up to 1. */
export function random(seed: number): () => number {
  return () => (seed = (seed * 48271) % 2147483647) / 2147483647;
}
