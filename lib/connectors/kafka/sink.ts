import { BatchSink } from '../../bolt/batch.ts';
import { check, checkOptions, COUNT, DELAY, FUNCTION, type Rules } from '../../errors/check.ts';
import { messageOf, show } from '../../errors/show.ts';
import { isStormError, StormError } from '../../errors/storm-error.ts';
import type { Bolt } from '../../tuple/bolt.ts';
import { nameIn } from '../../tuple/scope.ts';
import type { Sink } from '../../tuple/sink.ts';
import { stageOperator } from '../../tuple/stage.ts';
import { encoderOf, FORMAT, toBytes, toHeaders, type Encoding } from './codec.ts';
import {
  checkConnection,
  COMPRESSION,
  CONNECTION_RULES,
  TOPIC,
  type KafkaConnection,
} from './options.ts';
import { Producer, type Compression, type OutgoingRecord } from './producer.ts';

type Data = string | Uint8Array;

export interface KafkaSinkOptions<In, Value = In> extends KafkaConnection {
  readonly topic: string;
  /** The record's key, which picks its partition as Java's producer does. Default: none. */
  readonly key?: (input: In) => Data | null | undefined;
  /** The record's value; `null` writes a tombstone. Default: the input. */
  readonly value?: (input: In) => Value | null;
  /** How to write a value. Default `'json'`. */
  readonly encode?: Encoding<NoInfer<Value>>;
  readonly headers?: (input: In) => Readonly<Record<string, Data | null | undefined>>;
  /** The record's time, as a Date or in milliseconds since 1970. Default: now. */
  readonly timestamp?: (input: In) => number | Date;
  /** Default `'none'`. `'zstd'` needs Node 22.15. */
  readonly compression?: Compression;
  /** The most values in one write. Default 1000. */
  readonly size?: number;
  /** The longest that a value waits for others to share its write, in milliseconds. Default 5. */
  readonly time?: number;
}

const NAME = 'kafkaSink';

const RULES: Rules<KafkaSinkOptions<never>> = {
  ...CONNECTION_RULES,
  topic: TOPIC,
  key: FUNCTION,
  value: FUNCTION,
  encode: FORMAT,
  headers: FUNCTION,
  timestamp: FUNCTION,
  compression: COMPRESSION,
  size: COUNT,
  time: DELAY,
};

/**
 * A bolt that writes each value to a topic, in batches, and acks it once every in-sync replica has
 * it. A value that cannot be written fails alone; a broker that is away is waited for.
 *
 * @example
 * kafkaSink({ brokers: 'localhost:9092', topic: 'totals', key: (total) => total.customer })
 */
export function kafkaSink<In, Value = In>(options: KafkaSinkOptions<In, Value>): Bolt<In, never> {
  checkOptions<KafkaSinkOptions<In, Value>>(NAME, options, RULES);
  checkConnection(NAME, options);
  check(NAME, 'topic', options.topic, TOPIC);
  const { size = 1000, time = 5 } = options;
  // The producer bounds an outage itself. A tuple's timeout would make dead letters of good values.
  const batching = { size, time, timeout: Infinity };
  return stageOperator(NAME, (out: Sink<never>, scope) => {
    const component = nameIn(scope, NAME);
    const producer = new Producer(component, options, scope.task.context.logger);
    const fail = (error: unknown): Promise<never> => {
      if (!scope.lifetime.closed) scope.fail(error);
      return new Promise(() => undefined);
    };
    producer.ready.catch(fail);
    scope.lifetime.add(() => producer.close());
    const write = writeOnce(recordMaker(component, options), (records) =>
      producer.write(records).catch((error: unknown) => {
        if (isStormError(error) && error.code === 'KAFKA_RECORD_REFUSED') throw error;
        return fail(error);
      }),
    );
    return new BatchSink<In, never>(scope, NAME, batching, write, out);
  });
}

/**
 * A batch with a refused record comes back in parts, to find the one at fault. This remembers which
 * of its values the broker did take, so that none of them is written again.
 */
export function writeOnce<In>(
  toRecord: (input: In) => OutgoingRecord,
  write: (records: OutgoingRecord[]) => Promise<void>,
): (inputs: In[]) => Promise<void> {
  /** Equal inputs make equal records, so a count of each is enough. */
  const written = new Map<In, number>();
  const count = (input: In, by: number): void => {
    const total = (written.get(input) ?? 0) + by;
    if (total > 0) written.set(input, total);
    else written.delete(input);
  };
  return async (inputs) => {
    const records = inputs.map(toRecord);
    for (const [index, input] of inputs.entries()) {
      if (!written.has(input)) continue;
      records[index]!.written = true;
      count(input, -1);
    }
    try {
      await write(records.filter((record) => !record.written));
    } catch (error) {
      for (const [index, input] of inputs.entries()) if (records[index]!.written) count(input, 1);
      throw error;
    }
  };
}

export function recordMaker<In, Value>(
  component: string,
  options: Pick<KafkaSinkOptions<In, Value>, 'key' | 'value' | 'encode' | 'headers' | 'timestamp'>,
): (input: In) => OutgoingRecord {
  const encode = encoderOf(options.encode ?? 'json');
  return (input) => {
    try {
      const key = options.key?.(input) ?? undefined;
      const value = options.value ? options.value(input) : input;
      if (value === undefined) throw new TypeError('the value is undefined (null is a tombstone)');
      return {
        key: key === undefined ? key : toBytes('the key', key),
        value: value === null ? undefined : encode(value),
        headers: options.headers && toHeaders(options.headers(input)),
        timestamp: options.timestamp && toTimestamp(options.timestamp(input)),
      };
    } catch (cause) {
      const message = `${show(input)} cannot be made into a record: ${messageOf(cause)}`;
      const details = { component, value: input, cause, permanent: true };
      throw new StormError('KAFKA_UNENCODABLE', message, details);
    }
  };
}

function toTimestamp(time: unknown): number {
  const ms = time instanceof Date ? time.getTime() : time;
  if (typeof ms === 'number' && ms >= 0 && ms <= Number.MAX_SAFE_INTEGER) return Math.floor(ms);
  throw new TypeError(`the timestamp must be a time since 1970, not ${show(time)}`);
}
