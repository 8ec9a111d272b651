// Creates the example's topics, and writes made-up orders for the last ten and a half minutes.
import { Admin } from '@platformatic/kafka';
import { ack, spout } from 'rxstorm';
import { kafkaSink } from 'rxstorm/kafka';
import { brokers, TOPICS, type Order } from './orders.ts';

const admin = new Admin({ clientId: 'place-orders', bootstrapBrokers: brokers.split(',') });
const existing = await admin.listTopics();
const topics = Object.values(TOPICS).filter((topic) => !existing.includes(topic));
if (topics.length > 0) await admin.createTopics({ topics, partitions: 4 });
await admin.close();

const end = Math.floor(Date.now() / 60_000) * 60_000 + 30_000;
const orders = Array.from({ length: 6300 }, (_, index): Order => ({
  customer: `customer-${index % 50}`,
  time: end - (6300 - index) * 100,
  amount: 100 + ((index * 7919) % 9900),
  currency: ['EUR', 'USD', 'GBP'][index % 3]!,
}));

await spout(orders)
  .pipe(kafkaSink({ brokers, topic: TOPICS.orders, key: (order) => order.customer }), ack())
  .forEach(() => undefined);
console.log(`Placed ${orders.length} orders.`);
