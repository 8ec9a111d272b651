import type { Client } from './client.ts';
import { byTopic, type TopicPartition } from './cluster.ts';

/** A task's place among those of its spout. */
export interface Seat {
  readonly taskIndex: number;
  readonly taskCount: number;
}

export interface Subscription {
  readonly topics: readonly string[];
  /** Present for a member whose partitions never move, because their offsets are in its store. */
  readonly seat?: Seat | undefined;
}

export function ownsPartition({ taskIndex, taskCount }: Seat, { index }: TopicPartition): boolean {
  return index % taskCount === taskIndex;
}

/** A partition that two seated members would both read, if there is one. */
export function contested(
  members: readonly Subscription[],
  partitions: readonly TopicPartition[],
): TopicPartition | undefined {
  return partitions.find(
    (partition) => members.filter((member) => member.seat && wants(member, partition)).length > 1,
  );
}

function wants({ topics, seat }: Subscription, partition: TopicPartition): boolean {
  return topics.includes(partition.topic) && (!seat || ownsPartition(seat, partition));
}

/** Deals each partition to the member with the fewest so far, among those that would take it. */
export function assign(
  members: readonly Subscription[],
  partitions: readonly TopicPartition[],
): TopicPartition[][] {
  const hands = members.map((): TopicPartition[] => []);
  for (const partition of partitions) {
    let least: TopicPartition[] | undefined;
    for (const [member, subscription] of members.entries()) {
      if (!wants(subscription, partition)) continue;
      if (!least || hands[member]!.length < least.length) least = hands[member];
    }
    least?.push(partition);
  }
  return hands;
}

// The rest is version 0 of the consumer protocol, which every client and Kafka's own tools read.

export function writeSubscription(kafka: Client, { topics, seat }: Subscription): Buffer {
  return kafka.Writer.create()
    .appendInt16(0)
    .appendArray([...topics], (out, topic) => void out.appendString(topic, false), false, false)
    .appendBytes(Buffer.from(seat ? JSON.stringify(seat) : ''), false).buffer;
}

/** The last field is each assignor's own, so it is a seat only where the group is `seated`. */
export function readSubscription(kafka: Client, bytes: Buffer, seated: boolean): Subscription {
  const reader = kafka.Reader.from(bytes).skip(2);
  const topics = reader.readArray((item) => item.readString(false), false, false);
  return { topics, seat: seated ? JSON.parse(reader.readBytes(false).toString()) : undefined };
}

export function writeAssignment(kafka: Client, partitions: readonly TopicPartition[]): Buffer {
  const writer = kafka.Writer.create().appendInt16(0);
  const topics = byTopic(partitions, ({ index }) => index);
  writer.appendInt32(topics.length);
  for (const { name, partitions: indexes } of topics) {
    writer.appendString(name, false).appendInt32(indexes.length);
    for (const index of indexes) writer.appendInt32(index);
  }
  return writer.appendInt32(0).buffer;
}

export function readAssignment(kafka: Client, bytes: Buffer): TopicPartition[] {
  if (bytes.length === 0) return [];
  const reader = kafka.Reader.from(bytes).skip(2);
  const readTopic = (): TopicPartition[] => {
    const topic = reader.readString(false);
    return reader.readArray(() => ({ topic, index: reader.readInt32() }), false, false);
  };
  return reader.readArray(readTopic, false, false).flat();
}
