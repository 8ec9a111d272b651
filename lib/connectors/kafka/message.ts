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
}

export type MessageDecoder = (
  from: TopicPartition,
  record: RawRecord,
) => KafkaMessage<unknown, unknown>;

const NO_HEADERS = Object.freeze({});

function copyHeaders({ headers }: RawRecord): KafkaMessage['headers'] {
  if (headers.length === 0) return NO_HEADERS;
  return Object.fromEntries(
    headers.map(([name, bytes]) => [String(name), bytes && Buffer.from(bytes)]),
  );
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
      return { topic, partition, offset, timestamp, key, value, headers: copyHeaders(record) };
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
