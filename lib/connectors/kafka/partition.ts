import { nameOf, type Outage, type TopicPartition } from './cluster.ts';
import type { Chunk, RawRecord } from './records.ts';

/** Stands for a record from when it is read until its tree is done. */
export interface Receipt {
  readonly partition: Partition;
  readonly offset: number;
  older: Receipt | undefined;
  newer: Receipt | undefined;
}

/**
 * One tenure of one partition: the records fetched and not yet read, and those read and not yet
 * done. A partition that is taken away and given back gets a new object, so whatever arrives late
 * for the old one moves no commit.
 *
 * committed <= done <= position <= fetchOffset. Only open receipts are kept, in a list by offset:
 * every operation is O(1), and memory does not grow behind a record that is stuck.
 */
export class Partition implements TopicPartition {
  readonly topic: string;
  readonly index: number;
  readonly name: string;
  /** Where the next fetch starts. */
  fetchOffset: number;
  /** The offset that the group is known to have for it. */
  committed: number | undefined;
  /** Where its log ended when the broker last said. */
  logEnd: number | undefined;
  /** The size of the chunks that wait to be read. */
  bytes = 0;
  fetching = false;
  outage: Outage | undefined;
  /** Nothing at or past this offset is read. */
  private readonly limit: number;
  private readonly chunks: Chunk[] = [];
  private cursor = 0;
  private oldest: Receipt | undefined;
  private newest: Receipt | undefined;

  constructor({ topic, index }: TopicPartition, start: number, limit = Infinity) {
    this.topic = topic;
    this.index = index;
    this.name = nameOf(this);
    this.fetchOffset = start;
    this.limit = Math.max(start, limit);
  }

  get readable(): boolean {
    return this.chunks.length > 0;
  }

  /** Whether all that it is ever to read has been fetched. */
  get exhausted(): boolean {
    return this.fetchOffset >= this.limit;
  }

  /** Whether all that it is ever to read has been read. */
  get ended(): boolean {
    return this.exhausted && !this.readable;
  }

  get busy(): boolean {
    return this.oldest !== undefined;
  }

  /** Every record before this offset has been read. */
  get position(): number {
    return this.chunks[0]?.records[this.cursor]!.offset ?? this.fetchOffset;
  }

  /** Every record before this offset is done, so it may be committed. */
  get done(): number {
    return this.oldest?.offset ?? this.position;
  }

  get lag(): number {
    return Math.max(0, (this.logEnd ?? 0) - this.position);
  }

  get caughtUp(): boolean {
    return !this.readable && this.logEnd !== undefined && !this.outage && this.lag === 0;
  }

  append(chunk: Chunk): void {
    const { limit } = this;
    const records =
      chunk.next > limit ? chunk.records.filter(({ offset }) => offset < limit) : chunk.records;
    this.fetchOffset = Math.min(chunk.next, limit);
    if (records.length === 0) return;
    this.chunks.push({ ...chunk, records });
    this.bytes += chunk.bytes;
  }

  /** Only while it is `readable`. */
  take(): RawRecord {
    const chunk = this.chunks[0]!;
    const record = chunk.records[this.cursor++]!;
    if (this.cursor === chunk.records.length) {
      this.chunks.shift();
      this.cursor = 0;
      this.bytes -= chunk.bytes;
    }
    return record;
  }

  /** Holds `done` at a record that has been taken, until its receipt is settled. */
  open(offset: number): Receipt {
    const receipt: Receipt = { partition: this, offset, older: this.newest, newer: undefined };
    if (this.newest) this.newest.newer = receipt;
    else this.oldest = receipt;
    return (this.newest = receipt);
  }

  settle(receipt: Receipt): void {
    const { older, newer } = receipt;
    if (!older && this.oldest !== receipt) return;
    if (older) older.newer = newer;
    else this.oldest = newer;
    if (newer) newer.older = older;
    else this.newest = older;
    receipt.older = receipt.newer = undefined;
  }
}
