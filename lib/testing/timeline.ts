import { asyncScheduler, Subscription } from 'rxjs';
import { check, DELAY } from '../errors/check.ts';
import {
  END,
  SOURCE,
  WAIT,
  type Feed,
  type Read,
  type Reader,
  type Source,
} from '../spout/source.ts';

type Entry<T> = readonly [time: number, value: T];

/**
 * A spout source that gives each value at its time, in milliseconds from the start. Unlike an
 * Observable, it is divided among a spout's tasks and resumes from a checkpoint.
 *
 * @example
 * timeline([[0, 'login'], [1500, 'click'], [60_000, 'logout']])
 */
export function timeline<T>(entries: readonly Entry<T>[]): Source<T> {
  check('timeline', 'the entries', entries, ['an array', Array.isArray]);
  let latest = 0;
  for (const entry of entries) {
    check('timeline', 'each entry', entry, [
      `[time, value] with a time of ${latest} ms or later`,
      () => Array.isArray(entry) && entry.length === 2 && DELAY[1](entry[0]) && entry[0] >= latest,
    ]);
    latest = entry[0];
  }
  return { [SOURCE]: true, name: 'timeline', open: (feed) => read(entries, feed) };
}

function read<T>(entries: readonly Entry<T>[], feed: Feed): Reader<T> {
  const { taskIndex, taskCount } = feed.task;
  const position = feed.position as [index: number, start: number] | undefined;
  const start = position?.[1] ?? asyncScheduler.now();
  let index = position?.[0] ?? taskIndex;
  let alarm = Subscription.EMPTY;
  return {
    read(): Read<T> {
      const entry = entries[index];
      if (!entry) return END;
      const wait = start + entry[0] - asyncScheduler.now();
      if (wait <= 0) {
        index += taskCount;
        return entry[1];
      }
      alarm.unsubscribe();
      alarm = asyncScheduler.schedule(() => feed.wake(), Math.min(wait, 2 ** 31 - 1));
      return WAIT;
    },
    position: () => [index, start],
    close: () => alarm.unsubscribe(),
  };
}
