import type { CreateRecordsBatchOptions, MessageRecord, produceV9 } from '@platformatic/kafka';
import { StormError } from '../../errors/storm-error.ts';
import type { Logger } from '../../tuple/task.ts';
import { loadClient } from './client.ts';
import { Cluster, groupBy } from './cluster.ts';
import { PROMPT } from './connections.ts';
import { reasonOf, says, withPartErrors } from './faults.ts';
import type { Address, KafkaConnection } from './options.ts';
import { partitionOf } from './partitioner.ts';

export type Compression = 'none' | 'gzip' | 'snappy' | 'lz4' | 'zstd';

export interface ProducerOptions extends KafkaConnection {
  readonly topic: string;
  readonly compression?: Compression;
}

export interface OutgoingRecord {
  readonly key: Buffer | undefined;
  /** Undefined for a tombstone. */
  readonly value: Buffer | undefined;
  readonly headers?: Map<Buffer, Buffer | null> | undefined;
  readonly timestamp?: number | undefined;
  /** Set once the broker has confirmed it. */
  written?: boolean;
}

/** What one `write` has left to send to one partition. */
interface Queue {
  readonly index: number;
  /** The first is sent until the broker has taken or refused it, and only then the next. */
  readonly batches: OutgoingRecord[][];
}

type Identity = Pick<CreateRecordsBatchOptions, 'producerId' | 'producerEpoch' | 'sequences'>;

/** The broker's reasons that lie with the records, and not with the cluster or this producer. */
const REFUSALS = [
  'MESSAGE_TOO_LARGE',
  'RECORD_LIST_TOO_LARGE',
  'INVALID_RECORD',
  'INVALID_TIMESTAMP',
];
/** The broker has forgotten this producer, as it does after a day of silence. */
const FORGOTTEN = ['UNKNOWN_PRODUCER_ID', 'OUT_OF_ORDER_SEQUENCE_NUMBER', 'INVALID_PRODUCER_EPOCH'];
/** Under the 1 MiB that a broker takes in one batch by default. */
const BATCH_BYTES = 900_000;
/** A time is written as its distance from the batch's first. From here on the client garbles it. */
const BATCH_SPAN = 2 ** 31;
const ALL_REPLICAS = -1;
const METADATA_AGE = 30_000;

/**
 * Writes to one topic. Each batch carries a sequence number, so the broker drops one that is sent
 * again after a lost answer. It takes one `write` at a time.
 */
export class Producer {
  /** Resolves once the topic is found. */
  readonly ready: Promise<Cluster>;
  private readonly options: ProducerOptions;
  private cluster: Cluster | undefined;
  private identity: Identity | undefined;
  private refreshedAt = performance.now();
  private turn = Math.floor(Math.random() * 1000);
  private closed = false;

  constructor(component: string, options: ProducerOptions, logger: Logger) {
    this.options = options;
    this.ready = loadClient(component).then(async (kafka) => {
      const cluster = (this.cluster = new Cluster(kafka, component, options, logger));
      if (this.closed) cluster.close();
      await cluster.find([options.topic]);
      return cluster;
    });
  }

  close(): void {
    this.closed = true;
    this.cluster?.close();
  }

  /**
   * Resolves once every in-sync replica has the records. If it rejects with `KAFKA_RECORD_REFUSED`,
   * those marked `written` are in the topic and the others are not.
   */
  async write(records: readonly OutgoingRecord[]): Promise<void> {
    const cluster = await this.ready;
    const { topic } = this.options;
    const what = `write to ${topic}`;
    if (performance.now() - this.refreshedAt > METADATA_AGE) {
      await cluster.retrying(what, () => cluster.refresh([topic]));
      this.refreshedAt = performance.now();
    }
    const count = cluster.topics.get(topic)!.leaders.length;
    const keyless = this.turn++ % count;
    let queues: Queue[] = [
      ...groupBy(records, ({ key }) => (key ? partitionOf(key, count) : keyless)),
    ].map(([index, group]) => ({ index, batches: inBatches(group) }));
    const refusals: unknown[] = [];
    while (queues.length > 0) {
      await cluster.retrying(what, async (again) => {
        if (again) await cluster.refresh([topic]);
        await this.sendRound(
          cluster,
          queues.filter(({ batches }) => batches.length > 0),
          refusals,
        );
      });
      queues = queues.filter(({ batches }) => batches.length > 0);
    }
    if (refusals.length === 0) return;
    const message = `Kafka refused a record for ${topic}: ${reasonOf(refusals[0])}`;
    const details = { component: cluster.component, cause: refusals[0], permanent: true };
    throw new StormError('KAFKA_RECORD_REFUSED', message, details);
  }

  /** Sends the first batch of each queue. */
  private async sendRound(cluster: Cluster, queues: Queue[], refusals: unknown[]): Promise<void> {
    const { topic } = this.options;
    const identity = (this.identity ??= await this.identify(cluster));
    const byLeader = groupBy(queues, ({ index }) => cluster.leaderOf({ topic, index }));
    const failures: unknown[] = [];
    const settle = (queue: Queue, error: unknown): void => {
      if (error === undefined || says(error, 'DUPLICATE_SEQUENCE_NUMBER')) {
        const batch = queue.batches.shift()!;
        for (const record of batch) record.written = true;
        const name = `${topic}:${queue.index}`;
        identity.sequences.set(
          name,
          ((identity.sequences.get(name) ?? 0) + batch.length) % 2 ** 31,
        );
      } else if (says(error, ...REFUSALS)) {
        queue.batches.length = 0;
        refusals.push(error);
      } else if (says(error, ...FORGOTTEN)) {
        this.identity = undefined;
        failures.push(Object.assign(error as Error, { canRetry: true }));
      } else {
        failures.push(error);
      }
    };
    await Promise.all(
      [...byLeader].map(([leader, led]) =>
        this.send(cluster, leader, led, identity).then(
          (errors) => led.forEach((queue) => settle(queue, errors.get(queue.index))),
          (error: unknown) => void failures.push(error),
        ),
      ),
    );
    if (failures.length > 0) throw failures[0];
  }

  /** Gives the errors, by partition. */
  private async send(
    cluster: Cluster,
    leader: Address | undefined,
    queues: readonly Queue[],
    identity: Identity,
  ): Promise<Map<number, Error>> {
    const { topic, compression = 'none', requestTimeout = 30_000 } = this.options;
    const now = BigInt(Date.now());
    const messages = queues.flatMap(({ index: partition, batches }) =>
      batches[0]!.map(({ key, value, headers, timestamp }): MessageRecord => ({
        topic,
        partition,
        key,
        value: value!,
        headers: headers as Map<Buffer, Buffer> | undefined,
        timestamp: timestamp === undefined ? now : BigInt(timestamp),
      })),
    );
    const answer = await cluster.sendToLeader(leader, PROMPT, (kafka, connection) =>
      withPartErrors(
        kafka.produceV9.api.async(connection, ALL_REPLICAS, requestTimeout, messages, {
          ...identity,
          compression,
        }),
      ),
    );
    const { responses } = answer as produceV9.ProduceResponse;
    const errors = new Map<number, Error>();
    for (const { index, errorCode, recordErrors } of responses[0]!.partitionResponses) {
      const detail = recordErrors[0]?.batchIndexErrorMessage;
      if (errorCode !== 0) errors.set(index, cluster.errorOf(errorCode, detail));
    }
    return errors;
  }

  private async identify(cluster: Cluster): Promise<Identity> {
    const { producerId, producerEpoch } = await cluster.sendToAny((kafka, connection) =>
      kafka.initProducerIdV4.api.async(connection, null, 60_000, -1n, -1),
    );
    return { producerId, producerEpoch, sequences: new cluster.kafka.NumericMap() };
  }
}

function sizeOf({ key, value, headers }: OutgoingRecord): number {
  let size = 32 + (key?.length ?? 0) + (value?.length ?? 0);
  headers?.forEach((bytes, name) => (size += 10 + name.length + (bytes?.length ?? 0)));
  return size;
}

function inBatches(records: readonly OutgoingRecord[]): OutgoingRecord[][] {
  const batches: OutgoingRecord[][] = [];
  let room = 0;
  for (const record of records) {
    const size = sizeOf(record);
    const gap = (record.timestamp ?? 0) - (batches.at(-1)?.[0]?.timestamp ?? 0);
    if (size > room || Math.abs(gap) >= BATCH_SPAN) {
      batches.push([]);
      room = BATCH_BYTES;
    }
    batches.at(-1)!.push(record);
    room -= size;
  }
  return batches;
}
