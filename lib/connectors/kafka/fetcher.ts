import type { fetchV13 } from '@platformatic/kafka';
import { StormError } from '../../errors/storm-error.ts';
import { groupBy, newOutage, type Cluster } from './cluster.ts';
import type { Lane } from './connections.ts';
import { mayPass, says, withPartErrors } from './faults.ts';
import type { Holdings } from './holdings.ts';
import { askOffsets, findOffsets, READ_COMMITTED } from './offsets.ts';
import type { Address } from './options.ts';
import type { Partition } from './partition.ts';
import { toChunk } from './records.ts';

export interface FetchOptions {
  readonly fetchBytes: number;
  readonly skipDeleted: boolean;
  /** The id that each topic had when its offsets were first taken. */
  readonly topicIds: Readonly<Record<string, string>>;
  readonly wake: () => void;
  readonly fail: (error: unknown) => void;
}

/** A broker answers as soon as it has a record, or after this long. */
const FETCH: Lane = { name: 'fetch', hold: 500 };
const PARTITION_BYTES = 1 << 20;

/**
 * Keeps one fetch going to each broker that leads a held partition, while no more waits to be read
 * than `fetchBytes` or the last answer. So memory holds that, and one more answer from each broker.
 */
export class Fetcher {
  private readonly cluster: Cluster;
  private readonly holdings: Holdings;
  private readonly options: FetchOptions;
  private readonly asked = new Set<Address | undefined>();
  /** A broker fills its answer in the order of the request, so the last served is asked for last. */
  private readonly servedAt = new WeakMap<Partition, number>();
  private served = 0;
  private lastAnswerBytes = 0;
  private measuring = false;
  private stopped = false;

  constructor(cluster: Cluster, holdings: Holdings, options: FetchOptions) {
    this.cluster = cluster;
    this.holdings = holdings;
    this.options = options;
  }

  stop(): void {
    this.stopped = true;
  }

  /** Starts the fetches that there is room for. */
  pump(): void {
    const { cluster, asked, options } = this;
    const { all } = this.holdings;
    if (this.stopped || bytesOf(all) > Math.max(options.fetchBytes, this.lastAnswerBytes)) return;
    const wanted = all.filter(({ fetching, exhausted }) => !fetching && !exhausted);
    for (const [leader, led] of groupBy(wanted, (partition) => cluster.leaderOf(partition))) {
      if (asked.has(leader)) continue;
      asked.add(leader);
      for (const partition of led) partition.fetching = true;
      this.fetch(leader, led).then(() => {
        asked.delete(leader);
        for (const partition of led) partition.fetching = false;
        // First, so that the broker works on the next fetch while the bolts work on this one.
        this.pump();
        options.wake();
      }, options.fail);
    }
  }

  /** Keeps the lag true for partitions that backpressure has kept from being fetched. */
  measure(): void {
    const resting = this.holdings.all.filter(({ fetching }) => !fetching);
    if (this.measuring || this.stopped || resting.length === 0) return;
    this.measuring = true;
    void askOffsets(this.cluster, resting, 'latest')
      .then((ends) => {
        for (const partition of resting) partition.logEnd = ends.get(partition.name);
      })
      // A failure that matters will also meet the next fetch, which reports it.
      .catch(() => undefined)
      .finally(() => (this.measuring = false));
  }

  private async fetch(leader: Address | undefined, partitions: Partition[]): Promise<void> {
    const failures = new Map<Partition, unknown>();
    try {
      const { errorCode, responses } = await this.request(leader, partitions);
      if (errorCode !== 0) throw this.cluster.errorOf(errorCode);
      const asked = new Map(
        partitions.map((p) => [`${this.options.topicIds[p.topic]}/${p.index}`, p]),
      );
      const before = bytesOf(partitions);
      for (const { topicId, partitions: answers } of responses) {
        for (const answer of answers) {
          const partition = asked.get(`${topicId}/${answer.partitionIndex}`)!;
          if (answer.errorCode === 0) this.accept(partition, answer);
          else failures.set(partition, this.cluster.errorOf(answer.errorCode));
        }
      }
      this.lastAnswerBytes = bytesOf(partitions) - before;
    } catch (error) {
      for (const partition of partitions) failures.set(partition, error);
    }
    if (failures.size > 0) await this.recover(failures);
  }

  private request(
    leader: Address | undefined,
    partitions: Partition[],
  ): Promise<fetchV13.FetchResponse> {
    const { fetchBytes, topicIds } = this.options;
    const order = (partition: Partition): number => this.servedAt.get(partition) ?? 0;
    // A topic is named once for each partition, since grouping them would undo the order.
    const topics = partitions
      .toSorted((a, b) => order(a) - order(b))
      .map(({ topic, index, fetchOffset }) => ({
        topicId: topicIds[topic]!,
        partitions: [
          {
            partition: index,
            fetchOffset: BigInt(fetchOffset),
            partitionMaxBytes: Math.min(fetchBytes, PARTITION_BYTES),
            currentLeaderEpoch: -1,
            lastFetchedEpoch: -1,
          },
        ],
      }));
    // Session 0 at epoch -1 asks the broker to remember nothing between fetches.
    return this.cluster.sendToLeader(leader, FETCH, (kafka, connection) =>
      withPartErrors(
        kafka.fetchV13.api.async(
          connection,
          FETCH.hold,
          1,
          fetchBytes,
          READ_COMMITTED,
          0,
          -1,
          topics,
          [],
          '',
        ),
      ),
    );
  }

  private accept(partition: Partition, answer: fetchV13.FetchResponsePartition): void {
    const { records, abortedTransactions, lastStableOffset } = answer;
    partition.outage = undefined;
    partition.logEnd = Number(lastStableOffset);
    if (!records?.length) return;
    this.servedAt.set(partition, ++this.served);
    const chunk = toChunk(records, abortedTransactions ?? [], partition.fetchOffset);
    this.holdings.deliver(partition, chunk);
  }

  private async recover(failures: Map<Partition, unknown>): Promise<void> {
    const { cluster, holdings } = this;
    const held = [...failures].filter(([partition]) => holdings.holds(partition));
    await Promise.all(
      held.map(([partition, error]) =>
        says(error, 'OFFSET_OUT_OF_RANGE')
          ? this.seekPastDeleted(partition)
          : cluster.bear(`fetch ${partition.name}`, error, (partition.outage ??= newOutage())),
      ),
    );
    const topics = [...new Set(held.map(([{ topic }]) => topic))];
    if (topics.length === 0) return;
    await cluster.refresh(topics).catch((error: unknown) => {
      // The next fetch fails too, and counts towards the partition's outage.
      if (!mayPass(error)) return cluster.bear('find the leaders', error, newOutage());
    });
    checkTopicIds(cluster, this.options.topicIds);
  }

  private async seekPastDeleted(partition: Partition): Promise<void> {
    const { cluster } = this;
    const { component } = cluster;
    const { name, fetchOffset } = partition;
    const first = (await findOffsets(cluster, [partition], 'earliest')).get(name)!;
    if (fetchOffset >= first) {
      const message = `${name} ends before offset ${fetchOffset}, which was to be read next, so the cluster has lost records or is another. Start afresh, with a new groupId and store.`;
      throw new StormError('KAFKA_RECORDS_LOST', message, { component, value: name });
    }
    const loss = `offsets ${fetchOffset} to ${first - 1} of ${name} were deleted before they were read.`;
    if (!this.options.skipDeleted) {
      const message = `${loss} Set skipDeleted: true to go on without them.`;
      throw new StormError('KAFKA_RECORDS_LOST', message, { component, value: name });
    }
    cluster.logger.warn(`Kafka: ${loss}`);
    partition.append({ records: [], bytes: 0, next: first });
  }
}

function bytesOf(partitions: readonly Partition[]): number {
  return partitions.reduce((sum, { bytes }) => sum + bytes, 0);
}

/** Offsets mean nothing in another topic of the same name. */
export function checkTopicIds(cluster: Cluster, ids: Readonly<Record<string, string>>): void {
  for (const [name, id] of Object.entries(ids)) {
    if ((cluster.topics.get(name)?.id ?? id) === id) continue;
    const message = `topic "${name}" is not the one that was being read: it was deleted and created again, or is on another cluster. Start afresh, with an empty store if there is one.`;
    const details = { component: cluster.component, value: name };
    throw new StormError('KAFKA_TOPIC_REPLACED', message, details);
  }
}
