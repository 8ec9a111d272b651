const STREAMED: unique symbol = Symbol.for('rxstorm.streamed');

export const DEFAULT_STREAM = 'default';

/** An output that is addressed to a named stream. */
export interface Streamed<Name extends string = string, T = unknown> {
  readonly [STREAMED]: true;
  readonly stream: Name;
  readonly value: T;
  readonly taskId?: number;
}

/**
 * Addresses an output to a named stream, which a topology reads with `handle.stream(name)`. With a
 * `taskId` it goes to that task alone, whatever the grouping. In a pipe it stays as it is made here.
 *
 * @example
 * execute((order) => [order.total > 1000 ? toStream('large', order) : order])
 */
export function toStream<const Name extends string, T>(
  stream: Name,
  value: T,
  taskId?: number,
): Streamed<Name, T> {
  return taskId === undefined
    ? { [STREAMED]: true, stream, value }
    : { [STREAMED]: true, stream, value, taskId };
}

export function isStreamed(value: unknown): value is Streamed {
  return typeof value === 'object' && value !== null && (value as Streamed)[STREAMED] === true;
}
