import assert from 'node:assert/strict';
import { Readable, Transform, Writable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { fileURLToPath } from 'node:url';
import { gzipSync } from 'node:zlib';
import { concatMap, defer, from, groupBy, lastValueFrom, map, mergeMap, retry, scan } from 'rxjs';
import {
  ack,
  execute,
  fieldsGrouping,
  perTuple,
  replay,
  shuffleGrouping,
  spout,
  stateful,
  Topology,
} from 'rxstorm';

const split = (line) => line.split(' ');
const lookUp = async (line) => await Promise.resolve(line.length);

const counter = () =>
  stateful({ initial: 0, update: (count) => count + 1, emit: (count, word) => ({ word, count }) });

function wordCount(lines, splitter = execute(split)) {
  return spout(lines).pipe(
    replay({ retries: 3 }),
    shuffleGrouping(8, splitter),
    fieldsGrouping((word) => word, 12, counter()),
    ack(),
  );
}

/**
 * Every program emits each word's running count. This sums them up at next to no cost and in any
 * order; one count too many or too few, for any word, changes the sums.
 */
class Tally {
  words = 0;
  distinct = 0;
  checksum = 0;

  add({ word, count }) {
    this.words++;
    if (count === 1) this.distinct++;
    this.checksum = (this.checksum + Math.imul(count, word.length + 1)) | 0;
  }
}

async function tallyOf(counts$) {
  const tally = new Tally();
  await counts$.forEach((update) => tally.add(update));
  return tally;
}

async function sumOf(numbers$) {
  let sum = 0;
  await numbers$.forEach((number) => (sum += number));
  return sum;
}

function countIn(counts, word) {
  const count = (counts.get(word) ?? 0) + 1;
  counts.set(word, count);
  return { word, count };
}

/** Times `work` on the text, after a short run that lets the compiler warm up. */
const overLines = (work) => async (bench) => {
  await work(bench.lines(10_000));
  const lines = bench.lines(bench.size(500_000));
  return bench.time(lines.length, () => work(lines));
};

const wordCounts = {
  rxstorm: overLines((lines) => tallyOf(wordCount(lines))),

  'rxstorm perTuple': overLines((lines) => tallyOf(wordCount(lines, perTuple(mergeMap(split))))),

  'rxstorm topology': overLines(async (lines) => {
    const topology = new Topology('word-count');
    const text = topology.spout('lines', lines);
    const words = topology.bolt('split', text.shuffleGrouping(), execute(split), { executors: 8 });
    const counts = topology.bolt(
      'count',
      words.fieldsGrouping((word) => word),
      counter(),
      { executors: 12 },
    );
    const run = topology.run();
    const [tally, metrics] = await Promise.all([
      tallyOf(run.output(counts)),
      lastValueFrom(run.metrics),
    ]);
    assert.equal(metrics.components[0].acked, lines.length);
    return tally;
  }),

  'Node streams': overLines(async (lines) => {
    const counts = new Map();
    const tally = new Tally();
    await pipeline(
      Readable.from(lines),
      new Transform({
        objectMode: true,
        transform(line, _, done) {
          for (const word of split(line)) this.push(word);
          done();
        },
      }),
      new Transform({
        objectMode: true,
        transform: (word, _, done) => done(null, countIn(counts, word)),
      }),
      new Writable({
        objectMode: true,
        write(update, _, done) {
          tally.add(update);
          done();
        },
      }),
    );
    return tally;
  }),

  'RxJS groupBy': overLines((lines) =>
    tallyOf(
      from(lines).pipe(
        mergeMap(split),
        groupBy((word) => word),
        mergeMap((words) =>
          words.pipe(scan(({ count }, word) => ({ word, count: count + 1 }), { count: 0 })),
        ),
      ),
    ),
  ),

  'RxJS retry': overLines((lines) => {
    const counts = new Map();
    return tallyOf(
      from(lines).pipe(
        mergeMap((line) => defer(() => split(line)).pipe(retry(3))),
        map((word) => countIn(counts, word)),
      ),
    );
  }),

  'bare loop': overLines((lines) => {
    const counts = new Map();
    const tally = new Tally();
    for (const line of lines) for (const word of split(line)) tally.add(countIn(counts, word));
    return tally;
  }),
};

/**
 * `mergeMap` cannot pause its source, and its queue slows to a crawl when it is handed a long array
 * at once. Feeding it a thousand lines at a time gives it the bound that `maxPending` gives a spout.
 */
function inThousands(lines) {
  return Array.from({ length: Math.ceil(lines.length / 1000) }, (_, index) =>
    lines.slice(index * 1000, (index + 1) * 1000),
  );
}

const lookUps = {
  rxstorm: overLines((lines) =>
    sumOf(
      spout(lines).pipe(
        replay({ retries: 3 }),
        execute(async (line) => [await Promise.resolve(line.length)], { concurrency: 64 }),
        ack(),
      ),
    ),
  ),

  'RxJS mergeMap': overLines((lines) =>
    sumOf(
      from(inThousands(lines)).pipe(concatMap((some) => from(some).pipe(mergeMap(lookUp, 64)))),
    ),
  ),
};

/** The live heap in the middle of one run, so that what the run holds on to is counted. */
async function heap(bench) {
  const [early, late] = [bench.size(1_000_000), bench.size(10_000_000)];
  const megabytes = [];
  function* lines() {
    let count = 0;
    for (const line of bench.streamLines(late)) {
      if (++count === early || count === late) {
        globalThis.gc();
        megabytes.push(process.memoryUsage().heapUsed / 1e6);
      }
      yield line;
    }
  }
  await tallyOf(wordCount(lines()));
  return [
    { label: `heap at ${early.toLocaleString('en-US')} lines`, value: megabytes[0], unit: 'MB' },
    { label: `heap at ${late.toLocaleString('en-US')} lines`, value: megabytes[1], unit: 'MB' },
    { label: 'growth', value: megabytes[1] / megabytes[0], unit: '×', atMost: 1.1 },
  ];
}

async function bundle() {
  const { build } = await import('esbuild');
  const names = 'ack, execute, fieldsGrouping, replay, shuffleGrouping, spout, stateful';
  const { outputFiles } = await build({
    stdin: {
      contents: `export { ${names} } from './index.js';`,
      resolveDir: fileURLToPath(new URL('../../dist', import.meta.url)),
    },
    bundle: true,
    minify: true,
    format: 'esm',
    external: ['rxjs', 'immer'],
    write: false,
  });
  const value = gzipSync(outputFiles[0].contents, { level: 9 }).length / 1000;
  const label = "word count's imports, minified and gzipped, without rxjs and immer";
  return [{ label, value, unit: 'kB', atMost: 8 }];
}

export default {
  races: {
    'word-count': {
      title: 'one thread; ours has tracking and replay on, 8 split and 12 count tasks',
      unit: 'lines',
      programs: wordCounts,
      targets: [
        { program: 'rxstorm', against: 'Node streams', atLeast: 1.5 },
        { program: 'rxstorm', against: 'RxJS groupBy', atLeast: 3 },
        { program: 'rxstorm perTuple', against: 'RxJS retry', atLeast: 1 },
        { program: 'rxstorm topology', against: 'rxstorm', atLeast: 0.85 },
        { program: 'rxstorm', against: 'bare loop' },
      ],
    },
    async: {
      title: 'a bolt that awaits a resolved promise, 64 at a time',
      unit: 'lines',
      programs: lookUps,
      targets: [{ program: 'rxstorm', against: 'RxJS mergeMap', atLeast: 1 }],
    },
  },
  measures: { heap, bundle },
};
