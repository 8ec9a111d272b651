import { check, checkOptions, type Rules } from '../../errors/check.ts';
import { isPlainObject, messageOf } from '../../errors/show.ts';
import type { DeadLetter } from '../../tuple/policy.ts';
import { toJson } from '../files/json.ts';
import { toBytes, toHeaders } from './codec.ts';
import type { KafkaMessage } from './message.ts';
import {
  checkConnection,
  COMPRESSION,
  CONNECTION_RULES,
  TOPIC,
  type KafkaConnection,
} from './options.ts';
import { Producer, type Compression, type OutgoingRecord } from './producer.ts';

export interface KafkaDeadLetterOptions extends KafkaConnection {
  readonly topic: string;
  /** Default `'none'`. */
  readonly compression?: Compression;
}

interface Waiting {
  readonly record: OutgoingRecord;
  resolve(): void;
  reject(error: unknown): void;
}

const NAME = 'kafkaDeadLetters';
const RULES: Rules<KafkaDeadLetterOptions> = {
  ...CONNECTION_RULES,
  topic: TOPIC,
  compression: COMPRESSION,
};
/** A function is told of no end to its run, so it closes its connections when they are this idle. */
const LINGER = 250;
const MAX_REASON = 2000;

/**
 * A `deadLetter` function that writes to a topic. The record has the key, value and headers of the
 * spout's value, so that it can be fed in again; further headers say where it came from and why.
 *
 * @example
 * replay({ deadLetter: kafkaDeadLetters({ brokers: 'localhost:9092', topic: 'orders.dead' }) })
 */
export function kafkaDeadLetters(
  options: KafkaDeadLetterOptions,
): (letter: DeadLetter) => Promise<void> {
  checkOptions(NAME, options, RULES);
  checkConnection(NAME, options);
  check(NAME, 'topic', options.topic, TOPIC);
  let producer: Producer | undefined;
  let idle: NodeJS.Timeout | undefined;
  let waiting: Waiting[] = [];
  let writing = false;

  const disconnect = (): void => {
    producer?.close();
    producer = undefined;
  };

  async function flush(): Promise<void> {
    writing = true;
    clearTimeout(idle);
    while (waiting.length > 0) {
      const batch = waiting;
      waiting = [];
      let failure: unknown;
      try {
        await (producer ??= new Producer(NAME, options, console)).write(
          batch.map(({ record }) => record),
        );
      } catch (error) {
        failure = error;
        disconnect();
      }
      for (const item of batch) {
        if (item.record.written) item.resolve();
        else item.reject(failure);
      }
    }
    writing = false;
    idle = setTimeout(disconnect, LINGER);
  }

  return async (letter) => {
    const posted = toRecords(letter).map(
      (record) => new Promise<void>((resolve, reject) => waiting.push({ record, resolve, reject })),
    );
    if (!writing) void flush();
    await Promise.all(posted);
  };
}

/** One for each root of the tuple. A tuple with none, such as a window's result, stands for itself. */
export function toRecords({ values, input, bolt, error, attempts }: DeadLetter): OutgoingRecord[] {
  const code = (error as { code?: unknown } | null | undefined)?.code;
  const reasons = {
    'rxstorm.bolt': bolt,
    'rxstorm.error': messageOf(error).slice(0, MAX_REASON),
    ...(typeof code === 'string' && { 'rxstorm.code': code }),
    'rxstorm.attempts': String(attempts),
  };
  return (values.length > 0 ? values : [input]).map((root) => {
    if (!isMessage(root)) {
      return { key: undefined, value: Buffer.from(toJson(root)), headers: toHeaders(reasons) };
    }
    const origin = {
      'rxstorm.topic': root.topic,
      'rxstorm.partition': String(root.partition),
      'rxstorm.offset': String(root.offset),
      'rxstorm.timestamp': String(root.timestamp),
    };
    const headers = toHeaders({ ...root.headers, ...origin, ...reasons });
    const { key, value } = root.raw ?? root;
    return { key: restore(key), value: restore(value), headers };
  });
}

function isMessage(value: unknown): value is KafkaMessage<unknown, unknown> {
  const fields = ['topic', 'partition', 'offset', 'timestamp', 'key', 'value', 'headers'];
  return isPlainObject(value) && fields.every((field) => field in value);
}

/** Undoes the decodings that leave no `raw` bytes. */
function restore(data: unknown): Buffer | undefined {
  if (data === null) return undefined;
  return toBytes(
    'a value',
    typeof data === 'string' || data instanceof Uint8Array ? data : toExactJson(data),
  );
}

/** `toJson`, but for the numbers that it would bring back as null, as 0 or as a bigint. */
function toExactJson(data: unknown): string {
  if (Array.isArray(data)) return `[${data.map(toExactJson).join()}]`;
  if (isPlainObject(data)) {
    const fields = Object.entries(data).filter(([, field]) => field !== undefined);
    return `{${fields.map(([name, field]) => `${toJson(name)}:${toExactJson(field)}`).join()}}`;
  }
  if (Object.is(data, -0)) return '-0';
  if (typeof data === 'number' && Math.abs(data) > Number.MAX_SAFE_INTEGER)
    return data.toExponential().replace('Infinity', '1e999');
  return toJson(data);
}
