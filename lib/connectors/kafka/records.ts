import type { RecordsBatch } from '@platformatic/kafka';

/** A record as the broker gave it. Its bytes are views of a whole response. */
export interface RawRecord {
  readonly offset: number;
  readonly timestamp: number;
  readonly key: Buffer | null;
  readonly value: Buffer | null;
  readonly headers: readonly (readonly [Buffer | null, Buffer | null])[];
}

/** What one fetch gave for one partition. */
export interface Chunk {
  readonly records: readonly RawRecord[];
  /** Roughly the memory that they take. */
  readonly bytes: number;
  /** Where the next fetch starts. It is past any markers and aborted records at the end. */
  readonly next: number;
}

interface AbortedTransaction {
  readonly producerId: bigint;
  readonly firstOffset: bigint;
}

// Bits of a batch's attributes.
const BROKER_TIME = 8;
const TRANSACTIONAL = 16;
const CONTROL = 32;

const ABORT_MARKER = 0;
const RECORD_OVERHEAD = 200;

/**
 * The records from offset `from` on that an application should see. A transaction is aborted from
 * its first offset up to its producer's next abort marker, which may come only in a later fetch.
 */
export function toChunk(
  batches: readonly RecordsBatch[],
  aborted: readonly AbortedTransaction[],
  from: number,
): Chunk {
  const upcoming = aborted.toSorted((a, b) => Number(b.firstOffset - a.firstOffset));
  const aborting = new Set<bigint>();
  const records: RawRecord[] = [];
  let bytes = 0;
  let next = from;
  for (const batch of batches) {
    const { attributes, producerId } = batch;
    const base = Number(batch.firstOffset);
    const last = base + batch.lastOffsetDelta;
    next = Math.max(next, last + 1);
    while (upcoming.length > 0 && upcoming.at(-1)!.firstOffset <= last) {
      aborting.add(upcoming.pop()!.producerId);
    }
    if (attributes & CONTROL) {
      if (batch.records[0]?.key?.readInt16BE(2) === ABORT_MARKER) aborting.delete(producerId);
      continue;
    }
    if (attributes & TRANSACTIONAL && aborting.has(producerId)) continue;
    const brokerTime = attributes & BROKER_TIME ? Number(batch.maxTimestamp) : undefined;
    const firstTime = Number(batch.firstTimestamp);
    for (const { offsetDelta, timestampDelta, length, key, value, headers } of batch.records) {
      const offset = base + offsetDelta;
      // A fetch starts with the whole batch that holds its offset.
      if (offset < from) continue;
      const timestamp = brokerTime ?? firstTime + Number(timestampDelta);
      records.push({ offset, timestamp, key, value, headers });
      bytes += length + RECORD_OVERHEAD;
    }
  }
  return { records, bytes, next };
}
