import { END, UNREADABLE, WAIT, type Feed, type Read, type Reader } from '../../spout/source.ts';
import { bookmarkOf, type Bookmark } from './bookmark.ts';
import { loadClient } from './client.ts';
import { Cluster } from './cluster.ts';
import type { Decoding } from './codec.ts';
import { Consumer, type ConsumerOptions } from './consumer.ts';
import { Holdings } from './holdings.ts';
import { messageDecoder, type KafkaMessage, type MessageDecoder } from './message.ts';
import type { KafkaConnection } from './options.ts';
import type { Receipt } from './partition.ts';

export interface ReaderOptions extends KafkaConnection, ConsumerOptions {
  readonly decode: Decoding<unknown>;
  readonly decodeKey: Decoding<unknown>;
  readonly tombstones: 'emit' | 'skip';
}

type Message = KafkaMessage<unknown, unknown>;

/** Stands for the partitions that a rebalance may bring, so that event time waits for them. */
const UNASSIGNED = '(unassigned)';

/** One task of a Kafka spout. Reading takes from memory; a `Consumer` does all that waits. */
export class KafkaReader implements Reader<Message> {
  receipt: Receipt | undefined = undefined;
  partition: string | undefined = undefined;
  offset: number | undefined = undefined;
  /** The id of the record's topic, without which its offset could be that of an earlier topic. */
  lineage: string | undefined = undefined;
  unreadable: { value: unknown; error: unknown } | undefined;
  private readonly feed: Feed;
  private readonly options: ReaderOptions;
  private readonly component: string;
  private readonly decode: MessageDecoder;
  private readonly holdings = new Holdings();
  private readonly bookmark: Bookmark | undefined;
  private consumer: Consumer | undefined;
  private ended = false;

  constructor(feed: Feed, options: ReaderOptions) {
    this.feed = feed;
    this.options = options;
    this.component = feed.task.component || 'kafkaSpout';
    this.decode = messageDecoder(this.component, options);
    this.bookmark = feed.checkpointed ? bookmarkOf(feed, this.component) : undefined;
  }

  start(): void {
    this.consume().catch((error: unknown) => this.feed.fail(error));
  }

  read(): Read<Message> {
    if (this.ended) return END;
    const { holdings } = this;
    for (let partition = holdings.next(); partition; partition = holdings.next()) {
      const { bytes } = partition;
      const record = partition.take();
      if (partition.bytes < bytes) {
        if (!partition.readable) holdings.emptied();
        this.consumer!.fetcher.pump();
      }
      if (record.value === null && this.options.tombstones === 'skip') continue;
      this.receipt = partition.open(record.offset);
      this.partition = partition.name;
      this.offset = record.offset;
      this.lineage = this.consumer!.topicIds[partition.topic];
      try {
        return this.decode(partition, record);
      } catch (error) {
        const asBytes = messageDecoder(this.component, { decode: 'bytes', decodeKey: 'bytes' });
        this.unreadable = { value: asBytes(partition, record), error };
        return UNREADABLE;
      }
    }
    const { until } = this.options;
    if (!until || !holdings.settled || !holdings.all.every(({ exhausted }) => exhausted))
      return WAIT;
    this.drain();
    return END;
  }

  settle(receipt: unknown): void {
    (receipt as Receipt).partition.settle(receipt as Receipt);
  }

  partitions(): ReadonlyMap<string, boolean | 'ended'> {
    const { all, settled } = this.holdings;
    const partitions = new Map(
      all.map(({ name, ended, caughtUp }) => [name, ended ? ('ended' as const) : caughtUp]),
    );
    return settled ? partitions : partitions.set(UNASSIGNED, false);
  }

  position(): Bookmark | undefined {
    const { bookmark } = this;
    if (!bookmark) return undefined;
    const offsets = Object.fromEntries(
      this.holdings.all.map(({ name, position }) => [name, position]),
    );
    return {
      ...bookmark,
      topicIds: { ...bookmark.topicIds, ...this.consumer?.topicIds },
      offsets: { ...bookmark.offsets, ...offsets },
    };
  }

  lag(): number {
    return this.holdings.all.reduce((sum, { lag }) => sum + lag, 0);
  }

  /** What was fetched and not read is still in Kafka. */
  drain(): void {
    this.ended = true;
    this.consumer?.retire();
  }

  close(): Promise<void> | undefined {
    this.ended = true;
    return this.consumer?.close();
  }

  private async consume(): Promise<void> {
    const { component, options, feed } = this;
    const kafka = await loadClient(component);
    if (this.ended) return;
    const cluster = new Cluster(kafka, component, options, feed.task.logger);
    this.consumer = new Consumer(cluster, this.holdings, options, feed, this.bookmark);
    await this.consumer.run();
  }
}
