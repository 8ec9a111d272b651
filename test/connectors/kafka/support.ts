// Sets topics up and looks at them through kafkajs, a client that shares no code with ours.
import { Kafka, logLevel, Partitioners, type Message } from 'kafkajs';
import { lastValueFrom, toArray } from 'rxjs';
import { ack, spout } from 'rxstorm';
import { kafkaSpout } from 'rxstorm/kafka';
import { expect, vi } from 'vitest';

let serial = 0;
export const unique = (prefix: string) => `${prefix}-${process.pid}-${serial++}`;

export const eventually = <T>(check: () => T | Promise<T>) =>
  vi.waitFor(check, { timeout: 90_000, interval: 25 });

export const range = (length: number) => Array.from({ length }, (_, index) => index);

export async function connectTo(brokers: string) {
  const kafka = new Kafka({
    brokers: [brokers],
    logLevel: logLevel.NOTHING,
    retry: { retries: 20, initialRetryTime: 50, maxRetryTime: 1000 },
  });
  const admin = kafka.admin();
  const producer = kafka.producer({ createPartitioner: Partitioners.DefaultPartitioner });
  await Promise.all([admin.connect(), producer.connect()]);
  return {
    kafka,
    admin,
    close: () => Promise.all([admin.disconnect(), producer.disconnect()]),

    async createTopic(
      numPartitions = 1,
      config: Record<string, string> = {},
      topic = unique('topic'),
    ) {
      const configEntries = Object.entries(config).map(([name, value]) => ({ name, value }));
      await admin.createTopics({
        topics: [{ topic, numPartitions, configEntries }],
        waitForLeaders: false,
      });
      await eventually(() => admin.fetchTopicOffsets(topic));
      return topic;
    },

    async produce(topic: string, messages: Message[]) {
      for (let at = 0; at < messages.length; at += 2000) {
        await producer.send({ topic, messages: messages.slice(at, at + 2000) });
      }
    },

    /** Adds the message's partition, and writes it by a new producer, which knows of that. */
    async addPartition(topic: string, message: Message) {
      await admin.createPartitions({ topicPartitions: [{ topic, count: message.partition! + 1 }] });
      await eventually(async () => {
        const fresh = await connectTo(brokers);
        await fresh.produce(topic, [message]).finally(fresh.close);
        expect(
          (await admin.fetchTopicOffsets(topic)).find(
            ({ partition }) => partition === message.partition,
          )?.high,
        ).toBe('1');
      });
    },

    /** The group's offset in each partition, or -1. */
    async committed(groupId: string, topic: string) {
      const [{ partitions }] = await admin.fetchOffsets({ groupId, topics: [topic] });
      return partitions
        .toSorted((a, b) => a.partition - b.partition)
        .map(({ offset }) => Number(offset));
    },

    async members(groupId: string) {
      const [{ state, members }] = (await admin.describeGroups([groupId])).groups;
      return state === 'Stable' ? members.map(({ memberId }) => memberId) : [];
    },

    /** All that the topic holds now, as text. */
    readAll(topic: string) {
      const source = kafkaSpout({
        brokers,
        topics: [topic],
        groupId: unique('all'),
        decode: 'text',
        until: 'end',
      });
      return lastValueFrom(spout(source).pipe(ack(), toArray()));
    },
  };
}

export type Helper = Awaited<ReturnType<typeof connectTo>>;

/** Messages whose values are the numbers from `start` on, over `keys` keys. */
export const numbers = (count: number, keys = 0, start = 0): Message[] =>
  range(count).map((index) => ({
    key: keys > 0 ? `key-${(start + index) % keys}` : null,
    value: String(start + index),
  }));

/** A promise for each name, which the test resolves. */
export function gates() {
  const all = new Map<unknown, { opened: Promise<void>; open(): void }>();
  return (name: unknown) => {
    if (!all.has(name)) {
      let open!: () => void;
      const opened = new Promise<void>((resolve) => (open = resolve));
      all.set(name, { opened, open });
    }
    return all.get(name)!;
  };
}

export function recordingLogger() {
  const warnings: string[] = [];
  const ignore = () => undefined;
  return {
    warnings,
    logger: {
      debug: ignore,
      info: ignore,
      error: ignore,
      warn: (...parts: string[]) => void warnings.push(parts.join(' ')),
    },
  };
}
