import { describe, expect, it } from 'vitest';
import { Consumer } from '../../../lib/connectors/kafka/consumer.ts';
import { Holdings } from '../../../lib/connectors/kafka/holdings.ts';
import { Partition } from '../../../lib/connectors/kafka/partition.ts';
import { KafkaReader } from '../../../lib/connectors/kafka/reader.ts';
import { gates } from './support.ts';

const PLACE = { topic: 't', index: 0 };
const nothing = async () => {};
const chunk = (offset: number) => ({
  records: [{ offset, timestamp: 0, key: null, value: null, headers: [] }],
  bytes: 1,
  next: offset + 1,
});

describe('a member that was expelled with progress to commit', () => {
  /** Gives its commits. It beats a few times, or closes, before it has taken up its new partitions. */
  async function rejoin(dealt: (typeof PLACE)[], closeEarly = false) {
    const gate = gates();
    const holdings = new Holdings();
    const commits: number[] = [];
    let [generation, beats] = [0, 0];
    const cluster = {
      topics: new Map([['t', { id: 'id' }]]),
      find: nothing,
      close: nothing,
      partitionsOf: () => [PLACE],
      pause: () => new Promise((resolve) => setImmediate(resolve)),
      retrying: (_, work) => work(),
      refresh: () => generation === 2 && gate('leaders').opened,
    };
    const options = { topics: ['t'], groupId: 'g', from: 'earliest', sessionTimeout: 30_000 };
    const consumer = new Consumer(cluster, holdings, options, { task: {}, wake: nothing });
    Object.assign(consumer.fetcher, { pump: nothing, measure: nothing });
    Object.assign(consumer.group, {
      join: async () => (++generation === 1 ? [PLACE] : dealt),
      committed: async () => new Map([['t/0', 10]]),
      hasGrown: async () => false,
      leave: nothing,
      commit: async (offsets) => commits.push(offsets[0].offset) > 0,
      async heartbeat() {
        if (generation === 2) {
          gate(++beats).open();
          return 'member';
        }
        holdings.deliver(holdings.get('t/0')!, chunk(10));
        holdings.get('t/0')!.take();
        return 'expelled';
      },
    });
    const running = consumer.run();
    await gate(3).opened;
    if (!closeEarly) {
      gate('leaders').open();
      await gate(6).opened;
    }
    await consumer.close();
    gate('leaders').open();
    await running;
    return commits;
  }

  it("commits nothing for a partition that is now another's", async () => {
    expect(await rejoin([])).toEqual([]);
    expect(await rejoin([], true)).toEqual([]);
  });

  it('commits it if it is dealt the partition again', async () => {
    expect(await rejoin([PLACE])).toEqual([11]);
  });
});

it('tells event time that a partition has ended once it is read to its limit', () => {
  const reader = new KafkaReader({ task: {} }, { decode: 'json', decodeKey: 'text' });
  const [empty, short, endless] = [0, 1, Infinity].map(
    (limit, index) => new Partition({ topic: 't', index }, 0, limit),
  );
  endless.logEnd = 0;
  reader.holdings.assign([empty, short, endless]);
  reader.holdings.settled = true;
  reader.holdings.deliver(short, chunk(0));
  expect([...reader.partitions().values()]).toEqual(['ended', false, true]);
  short.take();
  expect([...reader.partitions().values()]).toEqual(['ended', 'ended', true]);
});
