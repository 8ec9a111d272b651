import { execute, Topology } from 'rxstorm';
import { describe, expect, test } from 'vitest';
import { findingsOf } from '../../lib/dashboard/model/findings.ts';
import { duration, latency, short } from '../../lib/dashboard/model/format.ts';
import { partsOf } from '../../lib/dashboard/model/parts.ts';
import { POINTS_KEPT, Trend } from '../../lib/dashboard/model/trend.ts';
import { layOut, NODE } from '../../lib/dashboard/view/layout.ts';
import { noCounts } from '../../lib/runtime/meter.ts';

const pass = execute((value) => [value]);

/** A spout (task 1), then bolts a (tasks 2 and 3) and b (tasks 4 and 5). */
function chain(grouping = 'shuffleGrouping') {
  const topology = new Topology('t');
  const a = topology.bolt('a', topology.spout('s', [1])[grouping](), pass, { tasks: 2 });
  topology.bolt('b', a.shuffleGrouping(), pass, { tasks: 2 });
  return topology;
}

/** Follows `seconds` of a run in which `at(second)` gives some tasks' figures, by task id. */
function follow(seconds, at, { topology = chain(), last = 'active', waiting = 0 } = {}) {
  const description = topology.describe();
  const trend = new Trend();
  const idle = { ...noCounts(), pending: 0, capacity: 0, latency: { p50: 5, p95: 6, p99: 7 } };
  let reading;
  for (let second = 0; second <= seconds; second++) {
    const tasks = [...'saabb'.split('').entries()].map(([index, component]) => ({
      ...idle,
      component,
      taskId: index + 1,
      ...at(second)[index + 1],
    }));
    const components = ['s', 'a', 'b'].map((id) => {
      const own = (name) =>
        tasks.filter(({ component }) => component === id).map((task) => task[name]);
      const totals = [...Object.keys(noCounts()), 'pending'].map((name) => [
        name,
        own(name).reduce((a, b) => a + b),
      ]);
      return { ...idle, ...Object.fromEntries(totals), capacity: Math.max(...own('capacity')) };
    });
    reading = trend.add({
      status: second === seconds ? last : 'active',
      time: 1e12 + second * 1000,
      uptime: second * 1000,
      plan: topology.plan(),
      tasks,
      components,
      edges: description.edges.map((edge, index) => ({
        ...edge,
        waiting,
        transferred: components[index + 1].received,
      })),
    });
  }
  const findings = findingsOf(partsOf(description, reading), reading.metrics);
  return {
    reading,
    trend,
    findings: findings.map(({ kind, component, text }) => `${kind} ${component}: ${text}`),
  };
}

describe('rates', () => {
  const burst = (second) => ({
    2: { received: Math.max(0, second - 7) * 100, acked: Math.max(0, second - 7) * 100 },
  });

  test('are recent while a run goes on, and averages once it has ended', () => {
    expect(follow(10, burst).reading).toMatchObject({
      span: 3,
      tasks: [0, 100, 0, 0, 0],
      edges: [100, 0],
    });
    expect(follow(10, burst, { last: 'finished' }).reading.edges).toEqual([30, 0]);
  });

  test('make a bounded history, with no latency while idle', () => {
    const { points } = follow(8, burst).trend;
    expect(points.slice(-2).map(({ acked, p99 }) => [acked[1], p99[1]])).toEqual([
      [0, 0],
      [100, 7],
    ]);
    expect(follow(POINTS_KEPT + 50, burst).trend.points).toHaveLength(POINTS_KEPT);
  });
});

describe('findings', () => {
  test('a healthy run has none, even with tuples always pending', () => {
    const steady = (second) => ({
      received: second * 100,
      acked: second * 99,
      pending: 5,
      capacity: 0.6,
    });
    expect(follow(10, (second) => ({ 2: steady(second), 3: steady(second) })).findings).toEqual([]);
  });

  test('of two saturated bolts, the bottleneck has the backlog', () => {
    expect(
      follow(1, () => ({ 2: { capacity: 1 }, 4: { capacity: 0.9, pending: 40 } })).findings,
    ).toEqual(['bottleneck b: Its busiest task works 90% of the time, with a backlog of 40.']);
  });

  test('tasks that share a busy thread make a bottleneck, though none is saturated', () => {
    const computing = (capacity) => ({ capacity, latency: { p50: 0.01 } });
    expect(
      follow(1, () => ({ 2: computing(0.2), 4: computing(0.3), 5: computing(0.3) })).findings,
    ).toEqual([
      "bottleneck b: The threads are busy computing, and it does 75% of the bolts' work.",
    ]);
  });

  test('one stuck task is named while its neighbour works', () => {
    const at = (second) => ({
      4: { acked: second, pending: 1 },
      5: { acked: Math.min(second, 2), pending: 3, timedOut: 1 },
    });
    expect(follow(9, at, { waiting: 20 }).findings).toEqual([
      'stuck b: Task 5 finished nothing in the last 7 s, with 3 tuples pending and 20 more waiting.',
      'timeouts b: 1 attempt timed out here since the start.',
    ]);
  });

  test('skew needs enough tuples, and is no fault of a global grouping', () => {
    const at = (rate) => (second) => ({
      2: { received: second * rate },
      3: { received: second * rate * 9 },
    });
    expect(follow(5, at(10)).findings).toEqual([
      'skew a: Task 3 gets 90% of the tuples, 1.8× an even share.',
    ]);
    expect(follow(5, at(0.2)).findings).toEqual([]);
    expect(follow(5, at(10), { topology: chain('globalGrouping') }).findings).toEqual([]);
  });
});

test('figures are short, and round into the next unit', () => {
  expect([0, 0.004, 2.345, 999.7, 12_345, 2e6].map(short)).toEqual([
    '0',
    '0',
    '2.35',
    '1K',
    '12.3K',
    '2M',
  ]);
  expect([0.0021, 0.9999, 12.4, 999.9].map(latency)).toEqual(['2.1 µs', '1 ms', '12 ms', '1 s']);
  expect([900, 61_000, 3_660_000, 9e7].map(duration)).toEqual([
    '0 s',
    '1 min 1 s',
    '1 h 1 min',
    '1 d 1 h',
  ]);
});

test.each(['LR', 'TB'])(
  'a layout (%s) takes any ids and twin edges, and overlaps nothing',
  (direction) => {
    const topology = new Topology('t');
    const [first, second] = ['constructor', 'toString', 'alone'].map((id) =>
      topology.spout(id, [1]),
    );
    topology.bolt('0', [first.shuffleGrouping(), first.allGrouping(), second.noneGrouping()], pass);
    const { nodes, edges } = layOut(topology.describe(), direction);
    const apart = (a, b) => Math.abs(a.x - b.x) >= NODE.width || Math.abs(a.y - b.y) >= NODE.height;
    expect(nodes.every((a) => nodes.every((b) => a === b || apart(a, b)))).toBe(true);
    expect(new Set(edges.map(({ path }) => path)).size).toBe(3);
    expect(JSON.stringify(edges)).not.toMatch(/NaN|null/);
  },
);
