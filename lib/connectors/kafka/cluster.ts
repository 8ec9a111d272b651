import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { isStormError, StormError } from '../../errors/storm-error.ts';
import type { Logger } from '../../tuple/task.ts';
import type { Client } from './client.ts';
import { Connections, PROMPT, type Lane, type Request } from './connections.ts';
import { isLoginRefused, lacksZstd, mayPass, reasonOf, says, withPartErrors } from './faults.ts';
import { parseBrokers, type Address, type KafkaConnection } from './options.ts';

export interface Topic {
  /** A topic that is deleted and created again has another. */
  readonly id: string;
  /** By partition. Undefined while a partition has no leader. */
  readonly leaders: readonly (Address | undefined)[];
}

export interface TopicPartition {
  readonly topic: string;
  readonly index: number;
}

/** An unbroken series of failures. */
export interface Outage {
  readonly since: number;
  failures: number;
}

export const newOutage = (): Outage => ({ since: performance.now(), failures: 0 });

export const nameOf = ({ topic, index }: TopicPartition): string => `${topic}/${index}`;

export function groupBy<T, K>(items: Iterable<T>, keyOf: (item: T) => K): Map<K, T[]> {
  const groups = new Map<K, T[]>();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.get(key)?.push(item)) groups.set(key, [item]);
  }
  return groups;
}

/** Lists partitions under their topics, as most requests do. */
export function byTopic<T extends TopicPartition, Part>(
  items: Iterable<T>,
  partOf: (item: T) => Part,
): { name: string; partitions: Part[] }[] {
  return [...groupBy(items, ({ topic }) => topic)].map(([name, group]) => ({
    name,
    partitions: group.map(partOf),
  }));
}

/** One user's view of a cluster: where its partitions are, and how long to bear with failures. */
export class Cluster {
  readonly kafka: Client;
  readonly component: string;
  readonly logger: Logger;
  readonly topics = new Map<string, Topic>();
  private readonly options: KafkaConnection;
  private readonly connections: Connections;
  private readonly closing = new AbortController();
  /** The brokers to ask about the cluster. The first is used until it fails. */
  private readonly contacts: Address[];
  private warnedAt = -Infinity;

  constructor(kafka: Client, component: string, options: KafkaConnection, logger: Logger) {
    this.kafka = kafka;
    this.component = component;
    this.logger = logger;
    this.options = options;
    this.connections = new Connections(kafka, component, options);
    this.contacts = parseBrokers(options.brokers)!;
    setMaxListeners(0, this.closing.signal);
  }

  get closed(): boolean {
    return this.closing.signal.aborted;
  }

  /** Rejects everything that is under way. */
  close(): void {
    this.closing.abort();
    this.connections.close();
  }

  pause(ms: number): Promise<void> {
    return sleep(ms, undefined, { signal: this.closing.signal });
  }

  async send<Response>(to: Address, lane: Lane, request: Request<Response>): Promise<Response> {
    this.closing.signal.throwIfAborted();
    return this.connections.send(to, lane, request);
  }

  async sendToAny<Response>(request: Request<Response>): Promise<Response> {
    const { contacts } = this;
    for (let left = contacts.length - 1; ; left--) {
      const contact = contacts[0]!;
      try {
        return await this.send(contact, PROMPT, request);
      } catch (error) {
        if (error instanceof this.kafka.ResponseError) throw error;
        if (contacts[0] === contact) contacts.push(contacts.shift()!);
        if (left === 0 || !mayPass(error)) throw error;
      }
    }
  }

  /** The error that a broker means by `code`, in a part of its answer. */
  errorOf(code: number, detail: string | null = null): Error {
    return new this.kafka.ProtocolError(code, detail);
  }

  leaderOf({ topic, index }: TopicPartition): Address | undefined {
    return this.topics.get(topic)?.leaders[index];
  }

  /** Sends to a leader that `leaderOf` gave. */
  async sendToLeader<Response>(
    leader: Address | undefined,
    lane: Lane,
    request: Request<Response>,
  ): Promise<Response> {
    if (!leader) throw new this.kafka.ProtocolError('LEADER_NOT_AVAILABLE');
    return this.send(leader, lane, request);
  }

  partitionsOf(topics: readonly string[]): TopicPartition[] {
    return topics.flatMap((topic) =>
      (this.topics.get(topic)?.leaders ?? []).map((_, index) => ({ topic, index })),
    );
  }

  /** Looks the topics up, and keeps trying until all of them are there. */
  async find(names: readonly string[]): Promise<void> {
    await this.retrying(`find ${names.join(', ')}`, async () => {
      const [missing] = await this.refresh(names);
      if (missing) throw Object.assign(missing.error, { missingTopic: missing.name });
    });
  }

  /** Looks the topics up once. Gives those that could not be. */
  async refresh(names: readonly string[]): Promise<{ name: string; error: Error }[]> {
    const { brokers, topics } = await this.sendToAny((kafka, connection) =>
      withPartErrors(kafka.metadataV12.api.async(connection, [...names], false, false)),
    );
    const addresses = new Map(brokers.map((broker) => [broker.nodeId, this.contact(broker)]));
    for (const { name, topicId, errorCode, partitions } of topics) {
      if (errorCode !== 0) continue;
      const leaders = partitions
        .toSorted((a, b) => a.partitionIndex - b.partitionIndex)
        .map(({ leaderId }) => addresses.get(leaderId));
      this.topics.set(name!, { id: topicId, leaders });
    }
    return topics
      .filter(({ errorCode }) => errorCode !== 0)
      .map(({ name, errorCode }) => ({ name: name!, error: this.errorOf(errorCode) }));
  }

  /** Repeats `attempt` through passing failures. `what` completes "could not …". */
  async retrying<T>(what: string, attempt: (again: boolean) => Promise<T>): Promise<T> {
    const started = newOutage();
    for (;;) {
      try {
        return await attempt(started.failures > 0);
      } catch (error) {
        await this.bear(what, error, started);
      }
    }
  }

  /** Waits until the next attempt is due, or throws if there is to be none. */
  async bear(what: string, error: unknown, outage: Outage): Promise<void> {
    if (this.closed || isStormError(error)) throw error;
    if (!mayPass(error)) throw this.refusal(what, error);
    const { startTimeout = 10_000, outageTimeout = 300_000 } = this.options;
    const starting = this.topics.size === 0 || missingTopicOf(error) !== undefined;
    const now = performance.now();
    const left = outage.since + (starting ? startTimeout : outageTimeout) - now;
    if (left <= 0) throw this.surrender(what, error, starting, now - outage.since);
    if (!starting && now - outage.since > 5000 && now - this.warnedAt > 30_000) {
      this.warnedAt = now;
      this.logger.warn(`Still trying to ${what} on Kafka. ${reasonOf(error)}`);
    }
    await this.pause(Math.min(50 * 2 ** outage.failures++, 1000, left));
  }

  private refusal(what: string, cause: unknown): StormError {
    const { component } = this;
    if (isLoginRefused(cause)) {
      const message = `Kafka refused the login: ${reasonOf(cause)} Check the sasl option.`;
      return new StormError('KAFKA_LOGIN_FAILED', message, { component, cause });
    }
    const remedy = lacksZstd(cause) ? ' Use Node 22.15 or later.' : '';
    const message = `could not ${what}: ${reasonOf(cause)}${remedy}`;
    return new StormError('KAFKA_FAILED', message, { component, cause });
  }

  private surrender(what: string, cause: unknown, starting: boolean, ms: number): StormError {
    const { component } = this;
    const brokers = String(this.options.brokers);
    const topic = missingTopicOf(cause);
    if (topic !== undefined) {
      const message = `Kafka at ${brokers} has no topic "${topic}". Check the name, or create it.`;
      return new StormError('KAFKA_NO_TOPIC', message, { component, value: topic, cause });
    }
    const remedy = starting
      ? 'Check the brokers, tls and sasl options, or raise startTimeout.'
      : 'Raise outageTimeout to wait for longer.';
    const message = `could not ${what} on Kafka at ${brokers} in ${Math.round(ms / 100) / 10} s: ${reasonOf(cause)} ${remedy}`;
    return new StormError('KAFKA_UNREACHABLE', message, { component, cause });
  }

  /** One object for each broker, so that addresses can be compared and grouped. */
  private contact({ host, port }: Address): Address {
    const known = this.contacts.find((other) => other.host === host && other.port === port);
    if (!known) this.contacts.push({ host, port });
    return known ?? this.contacts.at(-1)!;
  }
}

function missingTopicOf(error: unknown): string | undefined {
  const { missingTopic } = error as { missingTopic?: string };
  return says(error, 'UNKNOWN_TOPIC_OR_PARTITION') ? missingTopic : undefined;
}
