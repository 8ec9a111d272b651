import type { ConnectionOptions as TlsOptions } from 'node:tls';
import type { SASLOptions } from '@platformatic/kafka';
import {
  BOOLEAN,
  check,
  COUNT,
  DURATION,
  OBJECT,
  oneOf,
  TEXT,
  type Rule,
  type Rules,
} from '../../errors/check.ts';

/** How to reach a cluster. The spout, the sink and the dead-letter topic all take these. */
export interface KafkaConnection {
  /** Some of the cluster's brokers as `host:port`, in a list or with commas between them. */
  readonly brokers: string | readonly string[];
  /** What the brokers' logs and quotas call this program. Default `'rxstorm'`. */
  readonly clientId?: string;
  /** `true`, or the options of Node's `tls.connect`. */
  readonly tls?: boolean | TlsOptions;
  /** The name to ask for in the TLS handshake. Default: the broker's host name. */
  readonly tlsServerName?: string | boolean;
  readonly sasl?: SASLOptions;
  /** Milliseconds that opening one connection may take. Default 5000. */
  readonly connectTimeout?: number;
  /** Milliseconds that a broker may take to answer. Default 30,000. */
  readonly requestTimeout?: number;
  /** Milliseconds to keep trying at first, until the topics are found. Default 10,000. */
  readonly startTimeout?: number;
  /** Milliseconds to keep trying through a later outage. Default 300,000. */
  readonly outageTimeout?: number;
}

export interface Address {
  readonly host: string;
  readonly port: number;
}

function parseAddress(text: unknown): Address | undefined {
  const parts =
    typeof text === 'string' && /^(?:\[(.+)\]|([^\s:/]+))(?::(\d+))?$/.exec(text.trim());
  if (!parts) return undefined;
  const port = Number(parts[3] ?? 9092);
  return port > 0 && port < 65_536 ? { host: (parts[1] ?? parts[2])!, port } : undefined;
}

/** Undefined unless `brokers` names at least one, and each is well formed. */
export function parseBrokers(brokers: unknown): Address[] | undefined {
  const list: unknown = typeof brokers === 'string' ? brokers.split(',') : brokers;
  if (!Array.isArray(list) || list.length === 0) return undefined;
  const addresses = list.map(parseAddress);
  return addresses.every((address) => address !== undefined) ? addresses : undefined;
}

const BROKERS: Rule = [
  'one or more addresses such as "localhost:9092"',
  (brokers) => parseBrokers(brokers) !== undefined,
];

export const TOPIC: Rule = [
  'a topic name, of letters, digits, ".", "_" and "-"',
  (name) => typeof name === 'string' && /^[\w.-]{1,249}$/.test(name),
];

/** Kafka and Node's timers both hold milliseconds in 32 bits. */
export const MILLISECONDS: Rule = [
  'a whole number of milliseconds, from 1 up to a day',
  (n) => COUNT[1](n) && Number(n) <= 86_400_000,
];

export const COMPRESSION: Rule = oneOf('none', 'gzip', 'snappy', 'lz4', 'zstd');

export const CONNECTION_RULES: Rules<KafkaConnection> = {
  brokers: BROKERS,
  clientId: TEXT,
  tls: ['true, false or TLS options', (tls) => BOOLEAN[1](tls) || OBJECT[1](tls)],
  tlsServerName: ['a host name, true or false', (name) => BOOLEAN[1](name) || TEXT[1](name)],
  sasl: OBJECT,
  connectTimeout: MILLISECONDS,
  requestTimeout: MILLISECONDS,
  startTimeout: DURATION,
  outageTimeout: DURATION,
};

const MECHANISM = oneOf('PLAIN', 'SCRAM-SHA-256', 'SCRAM-SHA-512', 'OAUTHBEARER', 'GSSAPI');
const USERNAME: Rule = [
  'a string or a function',
  (name) => ['undefined', 'string', 'function'].includes(typeof name),
];

/** What `CONNECTION_RULES` leave out. `sasl` is checked by field, so that no error shows a secret. */
export function checkConnection(component: string, { brokers, sasl }: KafkaConnection): void {
  check(component, 'brokers', brokers, BROKERS);
  if (!sasl) return;
  check(component, 'sasl.mechanism', sasl.mechanism, MECHANISM);
  check(component, 'sasl.username', sasl.username, USERNAME);
}
