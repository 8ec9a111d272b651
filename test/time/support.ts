import { type Observable } from 'rxjs';
import { afterEach, beforeEach, vi } from 'vitest';

export interface Event {
  key: string;
  time: number;
  id: number;
}

export const at = (time: number, key = 'a', id = time): Event => ({ key, time, id });

export const counting = { initial: 0, update: (count: number) => count + 1 };

/** Starts the clock at 0 and moves it only when a test says so. */
export function useVirtualTime() {
  beforeEach(() => void vi.useFakeTimers({ now: 0 }));
  afterEach(() => void vi.useRealTimers());
}

export const pass = (ms: number) => vi.advanceTimersByTimeAsync(ms);
export const sleep = (ms: number) => new Promise<void>((resolve) => setTimeout(resolve, ms));

export function watch<T>(source: Observable<T>) {
  const seen = { values: [] as T[], done: false, error: undefined as unknown };
  const subscription = source.subscribe({
    next: (value) => seen.values.push(value),
    complete: () => (seen.done = true),
    error: (error) => (seen.error = error),
  });
  return Object.assign(seen, { stop: () => subscription.unsubscribe() });
}

/** Runs a finite stream to its end on virtual time. */
export async function drain<T>(source: Observable<T>) {
  const seen = watch(source);
  await vi.runAllTimersAsync();
  if (seen.error) throw seen.error;
  if (!seen.done) throw new Error('the stream did not end');
  return seen.values;
}

export const inAnyOrder = (values: unknown[]) => values.map((each) => JSON.stringify(each)).sort();
