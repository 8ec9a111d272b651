// Orders from a topic, priced concurrently in each customer's order, summed per minute, and written
// to a topic. README.md says how to run it.
import { setTimeout as sleep } from 'node:timers/promises';
import { execute, Topology, tumblingWindow } from 'rxstorm';
import { kafkaDeadLetters, kafkaSink, kafkaSpout } from 'rxstorm/kafka';
import { brokers, TOPICS, type Order } from './orders.ts';

const EURO_RATES = new Map([
  ['EUR', 1],
  ['USD', 0.9],
  ['GBP', 1.2],
]);

/** Takes as long as a call to a nearby service would. */
async function euroRate(currency: string, signal: AbortSignal): Promise<number> {
  await sleep(5, undefined, { signal });
  const rate = EURO_RATES.get(currency);
  if (rate === undefined) throw new Error(`there is no rate for ${currency}`);
  return rate;
}

const topology = new Topology('kafka-orders', {
  deadLetter: kafkaDeadLetters({ brokers, topic: TOPICS.dead }),
});

const orders = topology.spout(
  'orders',
  kafkaSpout<Order>({
    brokers,
    topics: [TOPICS.orders],
    groupId: 'order-totals',
    tombstones: 'skip',
  }),
  { executors: 2 },
);

const priced = topology.bolt(
  'price',
  orders.fieldsGrouping('key'),
  execute(
    async ({ value: { customer, time, amount, currency } }, { signal }) => {
      const euroCents = Math.round(amount * (await euroRate(currency, signal)));
      return [{ customer, time, euroCents }];
    },
    { concurrency: 64 },
  ),
  { executors: 2 },
);

const totals = topology.bolt(
  'sum',
  priced.fieldsGrouping('customer'),
  tumblingWindow({
    size: 60_000,
    timestamp: 'time',
    lag: 5000,
    initial: { orders: 0, euroCents: 0 },
    update: (sum, order) => ({
      orders: sum.orders + 1,
      euroCents: sum.euroCents + order.euroCents,
    }),
    emit: (sum, { key, start }) => ({
      customer: String(key),
      minute: new Date(start).toISOString(),
      ...sum,
    }),
  }),
  { executors: 2 },
);

topology.bolt(
  'publish',
  totals.fieldsGrouping('customer'),
  kafkaSink({ brokers, topic: TOPICS.totals, key: (total) => total.customer }),
);

export default topology;
