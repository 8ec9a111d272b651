import { syncBuiltinESMExports } from 'node:module';
import timerPromises from 'node:timers/promises';
import { Alarm, type Clock } from './clock.ts';

type Callback = (...args: unknown[]) => unknown;

/**
 * Sends the platform's timers and clocks to `current()` wherever that gives a clock, and leaves them
 * real elsewhere. Returns the function that undoes it.
 */
export function redirectTime(current: () => Clock | undefined): () => void {
  const undo: (() => void)[] = [];
  const replace = (owner: object, name: string, traps: ProxyHandler<Callback>): void => {
    const real = Reflect.get(owner, name) as Callback;
    Reflect.set(owner, name, new Proxy(real, traps));
    undo.push(() => Reflect.set(owner, name, real));
  };
  const divert = <Args extends unknown[]>(
    owner: object,
    name: string,
    virtual: (clock: Clock, ...args: Args) => unknown,
  ): void =>
    replace(owner, name, {
      apply(real, self, args): unknown {
        const clock = current();
        return clock ? virtual(clock, ...(args as Args)) : Reflect.apply(real, self, args);
      },
    });

  for (const name of ['setTimeout', 'setInterval']) {
    divert(globalThis, name, (clock, callback: Callback, delay: unknown, ...args: unknown[]) =>
      start(clock, () => callback(...args), delay, name === 'setInterval'),
    );
  }
  divert(globalThis, 'setImmediate', (clock, callback: Callback, ...args: unknown[]) =>
    start(clock, () => callback(...args), 0),
  );
  for (const name of ['clearTimeout', 'clearInterval', 'clearImmediate']) {
    replace(globalThis, name, {
      apply: (real, _, [handle]) => (handle instanceof Alarm ? void handle.close() : real(handle)),
    });
  }
  divert(timerPromises, 'setTimeout', sleep);
  divert(timerPromises, 'setImmediate', (clock, value: unknown) => sleep(clock, 0, value));
  divert(AbortSignal, 'timeout', (clock, delay: number) => {
    const controller = new AbortController();
    start(clock, () => controller.abort(new DOMException('Timed out', 'TimeoutError')), delay);
    return controller.signal;
  });
  divert(performance, 'now', (clock) => clock.highResolution());
  divert(Date, 'now', (clock) => clock.startTime + clock.elapsed);
  replace(globalThis, 'Date', {
    construct: (real, args, target) =>
      Reflect.construct(real, args.length === 0 && current() ? [Date.now()] : args, target),
  });
  syncBuiltinESMExports();
  return () => {
    for (const step of undo.reverse()) step();
    syncBuiltinESMExports();
  };
}

function start(clock: Clock, ring: () => void, delay: unknown, repeats = false): Alarm {
  return new Alarm(clock, ring, Math.max(0, Math.ceil(Number(delay)) || 0), repeats).refresh();
}

function sleep(
  clock: Clock,
  delay: number,
  value?: unknown,
  { signal }: { signal?: AbortSignal } = {},
): Promise<unknown> {
  return new Promise((resolve, reject) => {
    const abort = (): void => {
      alarm.close();
      const error = new Error('The wait was aborted', { cause: signal!.reason });
      reject(Object.assign(error, { name: 'AbortError', code: 'ABORT_ERR' }));
    };
    const wake = (): void => {
      signal?.removeEventListener('abort', abort);
      resolve(value);
    };
    const alarm = start(clock, wake, delay);
    if (signal?.aborted) abort();
    else signal?.addEventListener('abort', abort, { once: true });
  });
}
