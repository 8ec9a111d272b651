import { Admin } from '@platformatic/kafka';
import { execute, Topology } from 'rxstorm';
import { kafkaSink, kafkaSpout } from 'rxstorm/kafka';
import { expect, it, onTestFinished } from 'vitest';
import { startBroker } from '../../scripts/kafka/broker.mjs';
import {
  connectTo,
  eventually,
  numbers,
  range,
  recordingLogger,
  unique,
} from '../connectors/kafka/support.ts';

it('goes on, exactly, when the broker that leads partitions and the group is killed', async () => {
  const properties = { 'offsets.topic.replication.factor': 2, 'offsets.topic.num.partitions': 2 };
  const survivor = await startBroker({ properties });
  onTestFinished(survivor.stop);
  const victim = await startBroker({ properties, beside: survivor });
  onTestFinished(victim.stop);

  const admin = new Admin({ clientId: 'test', bootstrapBrokers: [survivor.address] });
  const assignments = [
    [2, 1],
    [1, 2],
    [2, 1],
  ].map((brokers, partition) => ({ partition, brokers }));
  await admin.createTopics({ topics: ['from', 'to'], partitions: -1, replicas: -1, assignments });
  const groupId = await eventually(async () => {
    const [{ key, nodeId }] = await admin.findCoordinator({ keyType: 0, keys: [unique('group')] });
    expect(nodeId).toBe(2);
    return key;
  });
  await admin.close();
  const before = await connectTo(survivor.address);
  await before.produce('from', numbers(12_000, 60)).finally(before.close);

  // It is told only of the broker that will die, and must learn of the other.
  const brokers = victim.address;
  const topology = new Topology('copy', { maxPending: 100, logger: recordingLogger().logger });
  const source = kafkaSpout({ brokers, topics: ['from'], groupId, fetchBytes: 1000, until: 'end' });
  let count = 0;
  const pass = execute((message) => {
    if (++count === 1000) void victim.halt('SIGKILL');
    return [message];
  });
  const passed = topology.bolt('pass', topology.spout('in', source).shuffleGrouping(), pass);
  const sink = kafkaSink({
    brokers,
    topic: 'to',
    key: ({ key }) => key,
    value: ({ value }) => value,
  });
  topology.bolt('out', passed.shuffleGrouping(), sink);
  await topology.run().done;

  const after = await connectTo(survivor.address);
  onTestFinished(after.close);
  const byKey = (a, b) => (a % 60) - (b % 60);
  const copied = (await after.readAll('to')).map(({ value }) => Number(value));
  expect(copied.sort(byKey)).toEqual(range(12_000).sort(byKey));
  expect((await after.committed(groupId, 'from')).reduce((a, b) => a + b)).toBe(12_000);
});
