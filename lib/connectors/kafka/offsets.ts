import { byTopic, groupBy, nameOf, type Cluster, type TopicPartition } from './cluster.ts';
import { PROMPT } from './connections.ts';

export const READ_COMMITTED = 1;

/** A place in a partition. */
export type Landmark = 'earliest' | 'latest' | Date;

/** Asks once where a landmark is in each partition. Gives -1 for a date after the last record. */
export async function askOffsets(
  cluster: Cluster,
  partitions: readonly TopicPartition[],
  at: Landmark,
): Promise<Map<string, number>> {
  const timestamp = BigInt(at === 'earliest' ? -2 : at === 'latest' ? -1 : at.getTime());
  const answers = await Promise.all(
    [...groupBy(partitions, (partition) => cluster.leaderOf(partition))].map(([leader, led]) => {
      const topics = byTopic(led, ({ index }) => ({
        partitionIndex: index,
        currentLeaderEpoch: -1,
        timestamp,
      }));
      return cluster.sendToLeader(leader, PROMPT, (kafka, connection) =>
        kafka.listOffsetsV7.api.async(connection, -1, READ_COMMITTED, topics),
      );
    }),
  );
  const offsets = new Map<string, number>();
  for (const { name, partitions: parts } of answers.flatMap(({ topics }) => topics)) {
    for (const { partitionIndex, offset } of parts) {
      offsets.set(nameOf({ topic: name, index: partitionIndex }), Number(offset));
    }
  }
  return offsets;
}

/** The offset of a landmark in each partition, by the partition's name. */
export function findOffsets(
  cluster: Cluster,
  partitions: readonly TopicPartition[],
  at: Landmark,
): Promise<Map<string, number>> {
  const topics = [...new Set(partitions.map(({ topic }) => topic))];
  return cluster.retrying(`look up offsets of ${topics.join(', ')}`, async (again) => {
    if (again) await cluster.refresh(topics);
    if (!(at instanceof Date)) return askOffsets(cluster, partitions, at);
    // The ends come first, so that a record written between the two questions is not passed over.
    const offsets = await askOffsets(cluster, partitions, 'latest');
    for (const [name, offset] of await askOffsets(cluster, partitions, at)) {
      if (offset >= 0) offsets.set(name, offset);
    }
    return offsets;
  });
}
