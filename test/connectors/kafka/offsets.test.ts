import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { Holdings } from '../../../lib/connectors/kafka/holdings.ts';
import { Partition } from '../../../lib/connectors/kafka/partition.ts';

const PLACE = { topic: 't', index: 0 };

const chunk = (offsets: number[], next = offsets.at(-1)! + 1) => ({
  records: offsets.map((offset) => ({ offset, timestamp: 0, key: null, value: null, headers: [] })),
  bytes: offsets.length,
  next,
});

function readAll(partition: Partition) {
  const receipts = [];
  while (partition.readable) receipts.push(partition.open(partition.take().offset));
  return receipts;
}

describe('what may be committed', () => {
  it('stops at the first record that is not done', () => {
    const partition = new Partition(PLACE, 0);
    partition.append(chunk([0, 1, 2, 3, 4]));
    const receipts = readAll(partition);
    for (const offset of [0, 1, 3, 4]) partition.settle(receipts[offset]);
    expect(partition.done).toBe(2);
    partition.settle(receipts[2]);
    expect(partition.done).toBe(5);
  });

  it('passes the gaps of a compacted topic', () => {
    const partition = new Partition(PLACE, 0);
    partition.append(chunk([0, 1, 5, 9]));
    for (const receipt of readAll(partition)) partition.settle(receipt);
    expect(partition.done).toBe(10);
  });

  it('never passes a record that is fetched and unread, and passes trailing markers', () => {
    const partition = new Partition(PLACE, 0);
    partition.append(chunk([0, 1], 3));
    partition.settle(partition.open(partition.take().offset));
    expect([partition.done, partition.position]).toEqual([1, 1]);
    partition.settle(partition.open(partition.take().offset));
    expect([partition.done, partition.position]).toEqual([3, 3]);
  });

  it('stops at its limit', () => {
    const partition = new Partition(PLACE, 0, 2);
    partition.append(chunk([0, 1, 2, 3]));
    expect(partition.ended).toBe(false);
    expect(readAll(partition).map(({ offset }) => offset)).toEqual([0, 1]);
    expect([partition.position, partition.ended]).toEqual([2, true]);
  });

  it('is the lowest unfinished offset, whatever the order of reads and acks', () => {
    const gaps = fc.array(fc.integer({ min: 1, max: 4 }), { minLength: 1, maxLength: 40 });
    const steps = fc.array(fc.option(fc.nat(), { freq: 2 }), { maxLength: 150, size: 'max' });
    const property = fc.property(gaps, steps, (gaps, steps) => {
      let last = -1;
      const offsets = gaps.map((gap) => (last += gap));
      const partition = new Partition(PLACE, 0);
      for (let at = 0; at < offsets.length; at += 7)
        partition.append(chunk(offsets.slice(at, at + 7)));
      const unfinished = new Set(offsets);
      const receipts = [];
      for (const step of steps) {
        if (step === null) {
          if (partition.readable) receipts.push(partition.open(partition.take().offset));
        } else if (receipts.length > 0) {
          // This may be one that is settled already.
          const receipt = receipts[step % receipts.length];
          partition.settle(receipt);
          unfinished.delete(receipt.offset);
        }
        expect(partition.done).toBe(Math.min(last + 1, ...unfinished));
      }
    });
    fc.assert(property, { seed: 9, numRuns: 200 });
  });
});

describe('held partitions', () => {
  it('take no notice of a fetch or an ack from before they were revoked', () => {
    const holdings = new Holdings();
    const before = Object.assign(new Partition(PLACE, 10), { committed: 10 });
    holdings.assign([before]);
    holdings.deliver(before, chunk([10, 11, 12]));
    const receipts = readAll(before);

    holdings.assign([]);
    holdings.deliver(before, chunk([13]));
    before.settle(receipts[0]);
    expect(holdings.progress()).toEqual([]);

    const after = Object.assign(new Partition(PLACE, 10), { committed: 10 });
    holdings.assign([after]);
    holdings.settled = true;
    holdings.deliver(before, chunk([13]));
    for (const receipt of receipts) before.settle(receipt);
    expect([holdings.progress(), holdings.next(), after.fetchOffset]).toEqual([[], undefined, 10]);
  });

  it('are read in turns, and not at all during a rebalance', () => {
    const holdings = new Holdings();
    const partitions = [0, 1, 2].map((index) => new Partition({ topic: 't', index }, 0));
    holdings.assign(partitions);
    [[0, 1, 2], [0], [0, 1]].forEach((offsets, index) =>
      holdings.deliver(partitions[index], chunk(offsets)),
    );
    expect(holdings.next()).toBeUndefined();
    holdings.settled = true;
    const order = [];
    for (let partition = holdings.next(); partition; partition = holdings.next()) {
      order.push(`${partition.index}:${partition.take().offset}`);
      if (!partition.readable) holdings.emptied();
    }
    expect(order).toEqual(['1:0', '2:0', '0:0', '2:1', '0:1', '0:2']);
  });
});
