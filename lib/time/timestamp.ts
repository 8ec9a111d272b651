import type { Rule } from '../errors/check.ts';
import { show } from '../errors/show.ts';
import { StormError } from '../errors/storm-error.ts';

/** Milliseconds since the epoch, a date, or ISO 8601 text with a time zone. */
export type Timestamp = number | bigint | Date | string;

/** The field that holds a value's event time, or a function that gives it. */
export type TimestampSelector<T> =
  | (T extends object ? keyof T & string : never)
  | ((value: T) => Timestamp);

export const TIMESTAMP_SELECTOR: Rule = [
  'a field name or a function',
  (selector) => typeof selector === 'string' || typeof selector === 'function',
];

/** The range of a `Date`. Whole milliseconds are exact throughout it. */
const MAX_TIME = 8.64e15;

// Text without a zone would mean a different moment on each machine.
const ZONED = /^(\d{4}-\d\d)-(\d\d)[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:?\d\d)$/i;

export function timestampReader<T>(selector: TimestampSelector<T>): (value: T) => number {
  const read =
    typeof selector === 'function'
      ? selector
      : (value: T): unknown => (value as Record<string, unknown> | undefined)?.[selector];
  return (value) => {
    const given = read(value);
    const time = typeof given === 'number' ? given : toMilliseconds(given);
    if (Math.abs(time) <= MAX_TIME) return time;
    const where = typeof selector === 'string' ? `the field "${selector}"` : 'the timestamp';
    const message = `${where} of ${show(value)} is ${show(given)}. It must be milliseconds since the epoch, a Date, or ISO 8601 text with a time zone, such as "2024-05-01T12:00:00Z".`;
    throw new StormError('INVALID_TIMESTAMP', message, { value, permanent: true });
  };
}

function toMilliseconds(given: unknown): number {
  if (given instanceof Date) return given.getTime();
  if (typeof given === 'bigint') return Number(given);
  const parts = typeof given === 'string' ? ZONED.exec(given) : null;
  if (!parts) return NaN;
  // Date.parse takes February 30 for a day in March.
  const day = Number(parts[2]);
  if (day > 28 && new Date(`${parts[1]}-${day}`).getUTCDate() !== day) return NaN;
  return Date.parse(parts[0]);
}

/** A time in a message: with its date, unless it is too small to be meant as one. */
export function showTime(time: number): string {
  return time > 1e11 && time <= MAX_TIME ? new Date(time).toISOString() : `${time} ms`;
}
