import { BatchSink, type BatchFunction } from '../lib/bolt/batch.ts';
import { check, checkOptions, DELAY, FUNCTION, LIMIT, TEXT } from '../lib/errors/check.ts';
import type { Bolt } from '../lib/tuple/bolt.ts';
import type { Sink } from '../lib/tuple/sink.ts';
import { stageOperator } from '../lib/tuple/stage.ts';

export interface BatchOptions {
  /** The most values in one call. Default 1000. */
  readonly size?: number;
  /** The longest that a value waits for its batch to fill, in milliseconds. Default 1000. */
  readonly time?: number;
  /** What errors and dead letters call the bolt in a pipe. */
  readonly name?: string;
}

/**
 * Makes one call for many values, and acks them once it has succeeded. A failed batch is tried again
 * in parts to find the value at fault, so `fn` must be atomic or idempotent.
 *
 * @example
 * batch({ size: 500, time: 200 }, async (rows) => { await db.insertMany(rows); })
 */
export function batch<In, Out = never>(
  options: BatchOptions,
  fn: BatchFunction<In, Out>,
): Bolt<In, Out> {
  checkOptions('batch', options, {
    size: LIMIT,
    time: [DELAY[0], (n) => n === Infinity || DELAY[1](n)],
    name: TEXT,
  });
  check('batch', 'the second argument', fn, FUNCTION);
  const { size = 1000, time = 1000, name = fn.name ? `batch(${fn.name})` : 'batch' } = options;
  return stageOperator(
    name,
    (out: Sink<Out>, scope) => new BatchSink(scope, name, { size, time }, fn, out),
  );
}
