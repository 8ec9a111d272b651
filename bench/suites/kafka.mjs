import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { ack, execute, fieldsGrouping, replay, spout } from 'rxstorm';
import { kafkaSink, kafkaSpout } from 'rxstorm/kafka';

const PARTITIONS = 6;
const KEYS = 1000;
const SIZES = { large: 600_000, small: 12_000 };

/** The same records for every program: a line of the text in JSON, under one of a thousand keys. */
const recordsOf = (bench, size) =>
  bench.lines(bench.size(size)).map((text, id) => ({ id, user: `user-${id % KEYS}`, text }));

const clientOptions = ({ brokers }) => ({ clientId: 'bench', bootstrapBrokers: [brokers] });

async function createTopic(context, topic = randomUUID()) {
  const { Admin } = await import('@platformatic/kafka');
  const admin = new Admin(clientOptions(context));
  await admin.createTopics({ topics: [topic], partitions: PARTITIONS });
  await admin.close();
  return topic;
}

async function kafkajs({ brokers }) {
  const { Kafka, logLevel } = (await import('kafkajs')).default;
  return new Kafka({ brokers: [brokers], logLevel: logLevel.NOTHING });
}

function write({ brokers }, topic, records) {
  const sink = kafkaSink({ brokers, topic, key: ({ user }) => user });
  return spout(records)
    .pipe(replay(), sink, ack())
    .forEach(() => undefined);
}

/**
 * Times `consume` from its first record to its last, so that joining the group is left out. The
 * result also says whether each key's records were finished in order.
 */
const reading = (topic, consume) => (bench) =>
  new Promise((resolve, reject) => {
    const count = bench.size(SIZES[topic]);
    const lastOf = new Map();
    const result = { records: 0, characters: 0, inOrder: true };
    let start;
    const finish = (key, { id, text }) => {
      start ??= performance.now();
      result.characters += text.length;
      result.inOrder &&= id > (lastOf.get(key) ?? -1);
      lastOf.set(key, id);
      if (++result.records === count) resolve({ count, ms: performance.now() - start, result });
    };
    consume({ ...bench.context, topic, groupId: randomUUID() }, finish).catch(reject);
  });

const messagesOf = ({ brokers, topic, groupId }) =>
  spout(kafkaSpout({ brokers, topics: [topic], groupId })).pipe(replay());

const eachMessage = (work) => async (context, finish) => {
  const consumer = (await kafkajs(context)).consumer({ groupId: context.groupId });
  await consumer.subscribe({ topic: context.topic, fromBeginning: true });
  await consumer.run({
    partitionsConsumedConcurrently: PARTITIONS,
    async eachMessage({ message }) {
      const value = JSON.parse(message.value);
      if (work) await work();
      finish(message.key.toString(), value);
    },
  });
};

const consume = {
  rxstorm: reading('large', (context, finish) =>
    messagesOf(context)
      .pipe(ack())
      .forEach(({ key, value }) => finish(key, value)),
  ),
  'bare client': reading('large', async (context, finish) => {
    const { Consumer, jsonDeserializer, stringDeserializer } = await import('@platformatic/kafka');
    const consumer = new Consumer({
      ...clientOptions(context),
      groupId: context.groupId,
      deserializers: { key: stringDeserializer, value: jsonDeserializer },
    });
    // Smaller fetches than its default, and commits by timer, make it faster.
    const options = { mode: 'earliest', autocommit: 1000, maxBytes: 1 << 20 };
    const stream = await consumer.consume({ topics: [context.topic], ...options });
    stream.on('data', ({ key, value }) => finish(key, value));
  }),
  'kafkajs eachMessage': reading('large', eachMessage()),
};

const slowStep = {
  rxstorm: reading('small', (context, finish) => {
    const step = execute((message) => sleep(5, [message]), { concurrency: 1000 });
    return messagesOf(context)
      .pipe(fieldsGrouping('key', 1, step), ack())
      .forEach(({ key, value }) => finish(key, value));
  }),
  'kafkajs eachMessage': reading(
    'small',
    eachMessage(() => sleep(5)),
  ),
};

/** Times `produce` into a new topic. The result is how many records each partition then has. */
const writing = (produce) => async (bench) => {
  const { context } = bench;
  const records = recordsOf(bench, 300_000);
  const topic = await createTopic(context);
  const timed = await bench.time(records.length, () => produce(context, topic, records));
  const admin = (await kafkajs(context)).admin();
  const offsets = await admin.fetchTopicOffsets(topic);
  await admin.deleteTopics({ topics: [topic] });
  return { ...timed, result: new Map(offsets.map(({ partition, high }) => [partition, high])) };
};

const produce = {
  rxstorm: writing(write),
  'bare client': writing(async (context, topic, records) => {
    const client = await import('@platformatic/kafka');
    const producer = new client.Producer({
      ...clientOptions(context),
      idempotent: true,
      retryDelay: 50,
      partitioner: client.compatibilityPartitioner,
      serializers: { key: client.stringSerializer, value: client.jsonSerializer },
    });
    for (let at = 0; at < records.length; at += 1000) {
      const messages = records
        .slice(at, at + 1000)
        .map((value) => ({ topic, key: value.user, value }));
      await producer.send({ messages });
    }
  }),
};

export default {
  needs: 'Java and Maven, for a Kafka broker',
  async setup(bench) {
    const { startBroker } = await import('../../scripts/kafka/broker.mjs');
    const broker = await startBroker();
    bench.defer(broker.stop);
    const context = { brokers: broker.address };
    for (const [topic, size] of Object.entries(SIZES)) {
      await write(context, await createTopic(context, topic), recordsOf(bench, size));
    }
    return context;
  },
  races: {
    consume: {
      title: `JSON from ${PARTITIONS} partitions; ours tracks each record and commits what is done`,
      unit: 'records',
      programs: consume,
      targets: [
        { program: 'rxstorm', against: 'bare client', atLeast: 0.85 },
        { program: 'rxstorm', against: 'kafkajs eachMessage' },
      ],
    },
    'slow-step': {
      title: `a 5 ms step for each record, in the order of its key; kafkajs runs all ${PARTITIONS} partitions at once`,
      unit: 'records',
      programs: slowStep,
      targets: [{ program: 'rxstorm', against: 'kafkajs eachMessage', atLeast: 20 }],
    },
    produce: {
      title: 'JSON in batches of 1000, idempotent and confirmed',
      unit: 'records',
      programs: produce,
      targets: [{ program: 'rxstorm', against: 'bare client' }],
    },
  },
};
