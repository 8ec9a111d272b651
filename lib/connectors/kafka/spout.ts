import {
  BOOLEAN,
  check,
  checkOptions,
  COUNT,
  oneOf,
  TEXT,
  type Rule,
  type Rules,
} from '../../errors/check.ts';
import { SOURCE, type Source } from '../../spout/source.ts';
import { FORMAT, type Decoding } from './codec.ts';
import type { KafkaMessage } from './message.ts';
import {
  checkConnection,
  CONNECTION_RULES,
  MILLISECONDS,
  TOPIC,
  type KafkaConnection,
} from './options.ts';
import { KafkaReader, type ReaderOptions } from './reader.ts';

export interface KafkaSpoutOptions<Value = unknown, Key = string> extends KafkaConnection {
  readonly topics: readonly string[];
  /** The consumer group, which shares the partitions and remembers how far each is done. */
  readonly groupId: string;
  /** How to read a value. Default `'json'`. What cannot be read is a dead letter. */
  readonly decode?: Decoding<Value>;
  /** How to read a key. Default `'text'`. */
  readonly decodeKey?: Decoding<Key>;
  /** A record with no value is emitted with `value: null` (the default), or passed over. */
  readonly tombstones?: 'emit' | 'skip';
  /** Where to start when there is no offset to resume from. Default `'earliest'`. */
  readonly from?: 'earliest' | 'latest' | Date;
  /** Ends the input where the topics ended at the start. By default it never ends. */
  readonly until?: 'end';
  /** Goes on, with a warning, when retention has deleted unread records. Default: an error. */
  readonly skipDeleted?: boolean;
  /** Milliseconds of silence after which the group takes this task for dead. Default 30,000. */
  readonly sessionTimeout?: number;
  /** Milliseconds for which open trees may hold up a rebalance. Default 30,000. */
  readonly handoverTimeout?: number;
  /** How much to fetch ahead of the bolts. Default 1 MiB. A larger record is still read. */
  readonly fetchBytes?: number;
}

const TOPICS: Rule = [
  'a list of topic names, each of letters, digits, ".", "_" and "-"',
  (topics) => Array.isArray(topics) && topics.length > 0 && topics.every(TOPIC[1]),
];

const RULES: Rules<KafkaSpoutOptions<unknown, unknown>> = {
  ...CONNECTION_RULES,
  topics: TOPICS,
  groupId: TEXT,
  decode: FORMAT,
  decodeKey: FORMAT,
  tombstones: oneOf('emit', 'skip'),
  from: [
    '"earliest", "latest" or a Date since 1970',
    (from) => from === 'earliest' || from === 'latest' || (from instanceof Date && +from >= 0),
  ],
  until: oneOf('end'),
  skipDeleted: BOOLEAN,
  sessionTimeout: MILLISECONDS,
  handoverTimeout: MILLISECONDS,
  fetchBytes: ['a positive integer up to 1 GiB', (n) => COUNT[1](n) && Number(n) <= 2 ** 30],
};

type Skipping = { readonly tombstones: 'skip' };
type Options<Value, Key, Decode = unknown> = KafkaSpoutOptions<Value, Key> & Decode;
type Messages<Value, Key> = Source<KafkaMessage<Value, Key>>;
type Text = { readonly decode: 'text' };
type Bytes = { readonly decode: 'bytes' };

/**
 * Reads topics as a member of a consumer group. In each partition it commits only up to the first
 * record whose tree is not done, however many are being worked on at once.
 *
 * @example
 * spout(kafkaSpout<Order>({ brokers: 'localhost:9092', topics: ['orders'], groupId: 'billing' }))
 */
export function kafkaSpout<Key = string>(
  options: Options<never, Key, Text & Skipping>,
): Messages<string, Key>;
export function kafkaSpout<Key = string>(
  options: Options<never, Key, Text>,
): Messages<string | null, Key>;
export function kafkaSpout<Key = string>(
  options: Options<never, Key, Bytes & Skipping>,
): Messages<Buffer, Key>;
export function kafkaSpout<Key = string>(
  options: Options<never, Key, Bytes>,
): Messages<Buffer | null, Key>;
export function kafkaSpout<Value = unknown, Key = string>(
  options: Options<Value, Key, Skipping>,
): Messages<Value, Key>;
export function kafkaSpout<Value = unknown, Key = string>(
  options: Options<Value, Key>,
): Messages<Value | null, Key>;
export function kafkaSpout(options: Options<unknown, unknown>): Messages<unknown, unknown> {
  checkOptions('kafkaSpout', options, RULES);
  checkConnection('kafkaSpout', options);
  check('kafkaSpout', 'topics', options.topics, TOPICS);
  check('kafkaSpout', 'groupId', options.groupId, TEXT);
  const settings: ReaderOptions = {
    ...options,
    topics: [...new Set(options.topics)],
    decode: options.decode ?? 'json',
    decodeKey: options.decodeKey ?? 'text',
    tombstones: options.tombstones ?? 'emit',
    from: options.from ?? 'earliest',
    until: options.until,
    skipDeleted: options.skipDeleted ?? false,
    sessionTimeout: options.sessionTimeout ?? 30_000,
    handoverTimeout: options.handoverTimeout ?? 30_000,
    fetchBytes: options.fetchBytes ?? 1 << 20,
  };
  return {
    [SOURCE]: true,
    name: 'kafkaSpout',
    acknowledges: true,
    open: (feed) => new KafkaReader(feed, settings),
  };
}
