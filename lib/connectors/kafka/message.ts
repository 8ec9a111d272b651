import { messageOf } from '../../errors/show.ts';
import { StormError } from '../../errors/storm-error.ts';
import type { TopicPartition } from './cluster.ts';
import { decoderOf, type Decoding } from './codec.ts';
import type { RawRecord } from './records.ts';

/** A record, as a Kafka spout emits it. */
export interface KafkaMessage<Value = unknown, Key = string> {
  readonly topic: string;
  readonly partition: number;
  readonly offset: number;
  /** Milliseconds since 1970, from the producer or, if the topic is set up so, the broker. */
  readonly timestamp: number;
  readonly key: Key | null;
  readonly value: Value;
  /** Of several headers with one name, the last. */
  readonly headers: Readonly<Record<string, Buffer | null>>;
  /**
   * The record's bytes, for the dead-letter topic. Present only where `key` and `value` do not tell
   * them: after a decoding function, or for JSON that is a bare string or `null`.
   */
  readonly raw?: { readonly key: Buffer | null; readonly value: Buffer | null };
}

export type MessageDecoder = (
  from: TopicPartition,
  record: RawRecord,
) => KafkaMessage<unknown, unknown>;

const NO_HEADERS = Object.freeze({});

const copy = (bytes: Buffer | null): Buffer | null => bytes && Buffer.from(bytes);

function tellsItsBytes(format: Decoding<unknown>, decoded: unknown): boolean {
  if (format === 'json') return decoded !== null && typeof decoded !== 'string';
  return typeof format === 'string';
}

function copyHeaders({ headers }: RawRecord): KafkaMessage['headers'] {
  if (headers.length === 0) return NO_HEADERS;
  return Object.fromEntries(headers.map(([name, bytes]) => [String(name), copy(bytes)]));
}

export function messageDecoder(
  component: string,
  formats: { decode: Decoding<unknown>; decodeKey: Decoding<unknown> },
): MessageDecoder {
  const decodeKey = decoderOf(formats.decodeKey);
  const decodeValue = decoderOf(formats.decode);
  return ({ topic, index: partition }, record) => {
    const { offset, timestamp } = record;
    let option: keyof typeof formats = 'decodeKey';
    try {
      const key = record.key && decodeKey(record.key);
      option = 'decode';
      const value = record.value && decodeValue(record.value);
      const headers = copyHeaders(record);
      const message = { topic, partition, offset, timestamp, key, value, headers };
      const plain = tellsItsBytes(formats.decodeKey, key) && tellsItsBytes(formats.decode, value);
      return plain
        ? message
        : { ...message, raw: { key: copy(record.key), value: copy(record.value) } };
    } catch (cause) {
      const format = formats[option];
      const part = option === 'decode' ? 'value' : 'key';
      const how = typeof format === 'string' ? `${option}: '${format}'` : option;
      const message = `the ${part} at offset ${offset} of ${topic}, partition ${partition}, cannot be read by ${how} (${messageOf(cause)}).`;
      const details = { component, value: { topic, partition, offset }, cause, permanent: true };
      throw new StormError('KAFKA_UNDECODABLE', message, details);
    }
  };
}
