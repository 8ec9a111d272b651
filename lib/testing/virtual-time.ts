import { AsyncLocalStorage } from 'node:async_hooks';
import timers from 'node:timers';
import { check, checkOptions, DELAY, DURATION, FUNCTION, type Rules } from '../errors/check.ts';
import { StormError } from '../errors/storm-error.ts';
import { Clock } from './clock.ts';
import { redirectTime } from './redirect-time.ts';

export interface VirtualTimeOptions {
  /** What `Date.now()` gives at the start. Default 0. */
  readonly startTime?: number;
  /** Virtual milliseconds after which the work is taken to be endless. Default: one day. */
  readonly timeLimit?: number;
}

export interface VirtualTime {
  /** Virtual milliseconds since the start. */
  readonly elapsed: number;
  /** How many timers are set. */
  readonly timers: number;
}

export const VIRTUAL_TIME_RULES: Rules<VirtualTimeOptions> = {
  startTime: DELAY,
  timeLimit: DURATION,
};

const DAY = 86_400_000;
/** Timers that ring at one instant before the work is taken to be spinning. */
const MAX_AT_ONCE = 200_000;
/** Real milliseconds that work with no timer left gets, in case it waits for real I/O. */
const GRACE = 2000;

// Taken now, because a test runner's fake timers replace these later.
const { setImmediate, setTimeout, clearTimeout } = timers;
const context = new AsyncLocalStorage<Clock>();
const running = new Set<Clock | undefined>();
let restoreTime: (() => void) | undefined;

/**
 * Runs `work` on a clock of its own, which jumps to the next timer whenever all promises have
 * settled. That serves RxJS's timers, `setTimeout` and `Date` alike. Only what `work` starts is
 * affected, so tests may run side by side.
 *
 * @example
 * const values = await inVirtualTime(() => lastValueFrom(slowPipe.pipe(toArray())));
 */
export async function inVirtualTime<R>(
  work: (time: VirtualTime) => R | PromiseLike<R>,
  options: VirtualTimeOptions = {},
): Promise<R> {
  check('inVirtualTime', 'the first argument', work, FUNCTION);
  checkOptions('inVirtualTime', options, VIRTUAL_TIME_RULES);
  const clock = new Clock(options.startTime ?? 0);
  running.add(clock);
  restoreTime ??= redirectTime(() =>
    running.has(context.getStore()) ? context.getStore() : undefined,
  );
  try {
    return await context.run(clock, () => drive(clock, work, options.timeLimit ?? DAY));
  } finally {
    running.delete(clock);
    if (running.size === 0) {
      restoreTime();
      restoreTime = undefined;
      // While it is enabled, every promise of the process is slower.
      context.disable();
    }
  }
}

async function drive<R>(
  clock: Clock,
  work: (time: VirtualTime) => R | PromiseLike<R>,
  timeLimit: number,
): Promise<R> {
  let settled = false;
  const settle = (): void => {
    settled = true;
    clock.onSet?.();
  };
  const result = Promise.resolve(work(clock));
  result.then(settle, settle);
  let atOnce = 0;
  for (;;) {
    await new Promise((resolve) => setImmediate(resolve));
    if (settled) return result;
    const { next } = clock;
    if (!next) {
      await realEvent(clock);
      continue;
    }
    atOnce = next.due > clock.elapsed ? 0 : atOnce + 1;
    if (next.due > timeLimit) {
      const message = `the work has not ended after ${timeLimit} ms of virtual time. Give it finite input, stop it, or raise timeLimit.`;
      throw new StormError('NEVER_ENDS', message);
    }
    if (atOnce > MAX_AT_ONCE) {
      const message = `${MAX_AT_ONCE} timers have rung at ${clock.elapsed} ms, so time cannot pass. Look for a loop of timers with no delay, such as endless retries with no backoff.`;
      throw new StormError('NEVER_ENDS', message);
    }
    clock.ringNext();
  }
}

function realEvent(clock: Clock): Promise<void> {
  return new Promise((resolve, reject) => {
    const message = `at ${clock.elapsed} ms of virtual time, the work waits for something, and no timer is set. Look for an input that never ends or a promise that never settles. Files and servers need real time.`;
    const grace = setTimeout(() => reject(new StormError('STALLED', message)), GRACE);
    clock.onSet = () => {
      clock.onSet = undefined;
      clearTimeout(grace);
      resolve();
    };
  });
}
