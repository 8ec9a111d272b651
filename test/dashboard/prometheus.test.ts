import fc from 'fast-check';
import { lastValueFrom } from 'rxjs';
import { execute, Topology } from 'rxstorm';
import { toPrometheus } from 'rxstorm/dashboard';
import { expect, test } from 'vitest';

const LABEL = String.raw`(\w+)="((?:[^"\\\n]|\\["\\n])*)"`;
const SAMPLE = new RegExp(String.raw`^(\w+)\{((?:${LABEL},?)+)\} (?<value>[\d.e+-]+)$`);

/** Reads the text format strictly: each sample follows its TYPE, and no series comes twice. */
function parse(text) {
  let family;
  const samples = [];
  for (const line of text.slice(0, -1).split('\n')) {
    if (line.startsWith('# ')) {
      family = /^# TYPE (\w+) (?:counter|gauge|summary)$/.exec(line)?.[1];
      continue;
    }
    const match = SAMPLE.exec(line);
    expect(match?.[1], line).toBe(family);
    const pairs = Array.from(match[2].matchAll(new RegExp(LABEL, 'g')), ([, name, value]) => [
      name,
      value.replace(/\\(.)/g, (_, escaped) => (escaped === 'n' ? '\n' : escaped)),
    ]);
    samples.push({
      name: family,
      labels: Object.fromEntries(pairs),
      value: Number(match.groups.value),
    });
  }
  expect(new Set(samples.map(({ name, labels }) => JSON.stringify([name, labels]))).size).toBe(
    samples.length,
  );
  return samples;
}

function metricsOf(name, id) {
  const topology = new Topology(name);
  const numbers = topology.spout('numbers', [1, 2, 3]);
  topology.bolt(
    id,
    [numbers.shuffleGrouping(), numbers.shuffleGrouping()],
    execute(() => {}),
  );
  return lastValueFrom(topology.run().metrics);
}

test('any name stays the value of a label', async () => {
  const text = fc.string({ unit: fc.constantFrom(...'"\\\n\r{},=# né$&'.split('')), minLength: 1 });
  const property = fc.asyncProperty(text, text, async (name, id) => {
    expect(parse(toPrometheus(await metricsOf(name, id)))).toContainEqual({
      name: 'rxstorm_transferred_total',
      labels: { topology: name, from: 'numbers', stream: 'default', to: id, grouping: 'shuffle' },
      value: 6,
    });
  });
  await fc.assert(property, { seed: 6, numRuns: 30 });
});

test('times are in seconds, and what a run lacks is left out', async () => {
  const metrics = await metricsOf('t', 'b');
  expect(toPrometheus(metrics)).not.toMatch(/checkpoint|events/);
  const samples = parse(
    toPrometheus({
      ...metrics,
      restarts: 2,
      checkpoint: { count: 3, time: 5000, duration: 20, changedKeys: 7 },
      components: [
        { ...metrics.components[1], counters: { late: 4 }, latency: { p50: 1, p95: 2, p99: 250 } },
      ],
    }),
  );
  const values = (name) =>
    samples.filter((each) => each.name === `rxstorm_${name}`).map(({ value }) => value);
  expect(values('latency_seconds')).toEqual([0.001, 0.002, 0.25]);
  expect(
    [
      'events_total',
      'worker_restarts_total',
      'checkpoints_total',
      'checkpoint_timestamp_seconds',
      'checkpoint_duration_seconds',
    ].flatMap(values),
  ).toEqual([4, 2, 3, 5, 0.02]);
});
