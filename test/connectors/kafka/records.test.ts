import * as client from '@platformatic/kafka';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import * as protocol from '../../../lib/connectors/kafka/assignment.ts';
import { messageDecoder } from '../../../lib/connectors/kafka/message.ts';
import { partitionOf } from '../../../lib/connectors/kafka/partitioner.ts';
import { toChunk } from '../../../lib/connectors/kafka/records.ts';

function batch(first: number, count: number, more = {}, key: Buffer | null = null) {
  const records = Array.from({ length: count }, (_, offsetDelta) => ({
    offsetDelta,
    timestampDelta: BigInt(offsetDelta),
    length: 10,
    key,
    value: null,
    headers: [],
  }));
  return {
    firstOffset: BigInt(first),
    lastOffsetDelta: count - 1,
    attributes: 0,
    producerId: -1n,
    firstTimestamp: 1000n,
    maxTimestamp: 5000n,
    records,
    ...more,
  } as never;
}
const inTransaction = (producerId: bigint, first: number, count = 1) =>
  batch(first, count, { attributes: 16, producerId });
const marker = (producerId: bigint, at: number, kind: 'abort' | 'commit') =>
  batch(at, 1, { attributes: 48, producerId }, Buffer.from([0, 0, 0, kind === 'abort' ? 0 : 1]));
const aborted = (producerId: bigint, first: number) => ({ producerId, firstOffset: BigInt(first) });
const offsetsOf = (chunk: ReturnType<typeof toChunk>) => chunk.records.map(({ offset }) => offset);

describe('a fetched chunk', () => {
  it('starts at the offset asked for, inside a batch', () => {
    expect(offsetsOf(toChunk([batch(10, 5)], [], 13))).toEqual([13, 14]);
  });

  it('drops each aborted transaction of a producer, and keeps what it committed between', () => {
    const batches = [
      inTransaction(1n, 0, 2),
      inTransaction(2n, 2),
      marker(1n, 3, 'abort'),
      inTransaction(1n, 4),
      marker(1n, 5, 'commit'),
      batch(6, 1),
      inTransaction(1n, 7),
      marker(1n, 8, 'abort'),
      marker(2n, 9, 'commit'),
    ];
    const chunk = toChunk(batches, [aborted(1n, 7), aborted(1n, 0)], 0);
    expect([offsetsOf(chunk), chunk.next]).toEqual([[2, 4, 6], 10]);
  });

  it('drops an aborted transaction that began before the fetch and ends after it', () => {
    const chunk = toChunk([inTransaction(1n, 20, 3)], [aborted(1n, 5)], 20);
    expect([offsetsOf(chunk), chunk.next]).toEqual([[], 23]);
  });

  it("has the producer's times, or the broker's where the topic asks for that", () => {
    const { records } = toChunk([batch(0, 2), batch(2, 2, { attributes: 8 })], [], 0);
    expect(records.map(({ timestamp }) => timestamp)).toEqual([1000, 1001, 5000, 5000]);
  });
});

describe('decoding', () => {
  const decode = (record: object, formats = {}) =>
    messageDecoder('orders', { decode: 'json', decodeKey: 'text', ...formats })(
      { topic: 't', index: 3 },
      { offset: 7, timestamp: 0, key: null, value: null, headers: [], ...record },
    );

  it('keeps a 64-bit integer whole, and takes a BOM', () => {
    const value = Buffer.from('\ufeff{"id":9223372036854775807}');
    expect(decode({ value }).value).toEqual({ id: 9223372036854775807n });
  });

  it('tells a tombstone from an empty value', () => {
    expect(decode({}, { decode: 'text' }).value).toBeNull();
    expect(decode({ value: Buffer.alloc(0) }, { decode: 'text' }).value).toBe('');
  });

  it('names the place and the option for bytes that are not text', () => {
    expect(() => decode({ key: Buffer.from([0xff]) })).toThrow(
      /orders: the key at offset 7 of t, partition 3, cannot be read by decodeKey: 'text'/,
    );
  });

  it('takes a header of any name as data', () => {
    const { headers } = decode({ headers: [[Buffer.from('__proto__'), Buffer.from('x')]] });
    expect(Object.entries(headers)).toEqual([['__proto__', Buffer.from('x')]]);
  });
});

describe('the partition of a key', () => {
  it("is the one that Java's producer picks", () => {
    expect(['100:48069', 'a'].map((key) => partitionOf(Buffer.from(key), 12))).toEqual([9, 4]);
  });

  it("agrees with the client's port of Java's hash", () => {
    const property = fc.property(fc.uint8Array({ maxLength: 40 }), (bytes) => {
      const key = Buffer.from(bytes);
      expect(partitionOf(key, 2 ** 31)).toBe(client.murmur2(key) & 0x7fffffff);
    });
    fc.assert(property, { seed: 9 });
  });
});

describe('dealing partitions', () => {
  const partitions = (topic: string, length: number) =>
    Array.from({ length }, (_, index) => ({ topic, index }));
  const names = (hands: { topic: string; index: number }[][]) =>
    hands.map((hand) => hand.map(({ topic, index }) => topic + index).join());

  it('is even, and gives a member only the topics that it asked for', () => {
    const members = [{ topics: ['a', 'b'] }, { topics: ['a'] }, { topics: ['a', 'b'] }];
    const hands = protocol.assign(members, [...partitions('a', 4), ...partitions('b', 2)]);
    expect(names(hands)).toEqual(['a0,a3,b1', 'a1', 'a2,b0']);
  });

  it('gives seated members their own, and notices two in one seat', () => {
    const seated = (taskIndex: number) => ({ topics: ['a'], seat: { taskIndex, taskCount: 3 } });
    const all = partitions('a', 5);
    expect(names(protocol.assign([seated(1), seated(2)], all))).toEqual(['a1,a4', 'a2']);
    expect(protocol.contested([seated(1), seated(2)], all)).toBeUndefined();
    expect(protocol.contested([seated(1), seated(1)], all)).toEqual({ topic: 'a', index: 1 });
  });

  it('reads back what it wrote', () => {
    const hand = [...partitions('a', 2), ...partitions('b', 1)];
    expect(protocol.readAssignment(client, protocol.writeAssignment(client, hand))).toEqual(hand);
    const wish = { topics: ['a', 'b'], seat: { taskIndex: 1, taskCount: 2 } };
    expect(
      protocol.readSubscription(client, protocol.writeSubscription(client, wish), true),
    ).toEqual(wish);
  });
});
