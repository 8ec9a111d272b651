import fc from 'fast-check';
import { bufferTime, mergeMap, pipe, Subject } from 'rxjs';
import { ack, batch, fieldsGrouping, SOURCE, spout, Topology, tumblingWindow, WAIT } from 'rxstorm';
import { expect, it } from 'vitest';
import { bulk, countBehind, isKept, timesFrom } from './fixtures/batched.mjs';
import { counting, pass, sleep, useVirtualTime, watch } from './support.ts';

useVirtualTime();

const COUNT = 300;

/** Feeds a value of each origin at each step, and leaves the inputs open. */
async function windowsOf(starts: number[], bolts: unknown[], pause = 1) {
  const topology = new Topology('joint');
  const inputs = starts.map((start) => topology.input<number>(`from ${start}`));
  const windows = countBehind(topology, inputs, bolts);
  const sources = starts.map(() => new Subject<number>());
  const feeds = inputs.map((input, index) => input.feed(sources[index]!));
  const run = topology.run({ inputs: Object.assign({}, ...feeds) });
  const seen = watch(run.output(windows));
  for (let step = 0; step < COUNT; step++) {
    sources.forEach((source, index) => source.next(starts[index]! + step));
    await pass(pause);
  }
  await pass(10_000);
  await Promise.all([run.kill(), pass(10)]);
  if (seen.error) throw seen.error;
  return seen.values.map(({ start, value }) => [start, value]);
}

/** All the windows that the slowest origin has passed. */
const passed = timesFrom(0, COUNT / 10 - 1).map((n) => [n * 10, 6]);

it('takes no value for late behind batches, and closes all that each origin has passed', async () => {
  const starts = fc.shuffledSubarray([1000, 5000]).map((others) => [...others, 0]);
  const sizes = fc.array(fc.integer({ min: 2, max: 30 }), { minLength: 1, maxLength: 2 });
  const property = fc.asyncProperty(starts, sizes, async (origins, each) => {
    expect(await windowsOf(origins, each.map(bulk))).toEqual(passed);
  });
  await fc.assert(property, { seed: 1, numRuns: 20 });
});

it('keeps the order of a key that comes from several origins', async () => {
  const called: number[] = [];
  const record = batch({ size: 20 }, (times: number[]) => {
    called.push(...times);
    return times.filter(isKept);
  });
  // These two have the same key at each step.
  expect(await windowsOf([7000, 0], [record])).toEqual(passed);
  const fed = timesFrom(0, COUNT).flatMap((step) => [7000 + step, step]);
  const byKey = (times: number[]) => times.toSorted((a, b) => (a % 7) - (b % 7));
  expect(byKey(called)).toEqual(byKey(fed));
});

it('counts the times of a first burst', async () => {
  expect(await windowsOf([1000, 0], [bulk(500)], 0)).toEqual(passed);
});

it('keeps the partitions of a source apart in a pipe', async () => {
  const times = timesFrom(0, COUNT).flatMap((step) => [5000 + step, step]);
  const open = () => ({
    partition: '',
    partitions: () =>
      new Map([
        ['ahead', false],
        ['behind', false],
      ]),
    read() {
      const time = times.shift();
      if (time === undefined) return WAIT;
      this.partition = time < 5000 ? 'behind' : 'ahead';
      return time;
    },
  });
  const seen = watch(
    spout({ [SOURCE]: true, name: 'two', open }).pipe(
      fieldsGrouping((time) => time % 7, 3, bulk(20)),
      tumblingWindow({ size: 10, timestamp: (time) => time, ...counting }),
      ack(),
    ),
  );
  await pass(10_000);
  seen.stop();
  expect(seen.error).toBeUndefined();
  expect(seen.values.map(({ start, value }) => [start, value])).toEqual(passed);
});

it('takes none for late behind a hand-written bolt whose outputs have several anchors', async () => {
  const joining = (source, { taskIndex }) =>
    pipe(
      bufferTime([7, 31, 13][taskIndex]),
      mergeMap((tuples) => {
        const kept = tuples.filter(({ value }) => isKept(value));
        const outputs = kept.map((tuple) => tuple.emit(tuple.value, tuples));
        for (const tuple of tuples) tuple.ack();
        return outputs;
      }),
    )(source);
  expect(await windowsOf([0], [joining])).toEqual(passed);
});

it('mixes origins in a batch that no event time depends on', async () => {
  const topology = new Topology('mixed');
  const inputs = [0, 100].map((start) => topology.spout(`from ${start}`, timesFrom(start, 50)));
  const sizes = topology.bolt(
    'sizes',
    inputs.map((input) => input.shuffleGrouping()),
    batch({ size: 20 }, (times) => sleep(1).then(() => [times.length])),
  );
  countBehind(topology, inputs, [bulk(20)]);
  const seen = watch(topology.run().output(sizes));
  await pass(10_000);
  expect(seen).toMatchObject({ values: [20, 20, 20, 20, 20], done: true });
});
