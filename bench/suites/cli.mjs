import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createReadStream, mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { Readable, Transform, Writable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { execute, stateful, Topology } from 'rxstorm';
import { jsonLines, lines } from 'rxstorm/files';

const ROOT = fileURLToPath(new URL('../..', import.meta.url));
const CLI = join(ROOT, 'dist/lib/cli/main.js');

const split = (line) => line.split(' ');
const readLines = (path) => createInterface({ input: createReadStream(path), crlfDelay: Infinity });
const checksum = (sum, { word, count }) => (sum + Math.imul(count, word.length + 1)) | 0;

function wordCount(source) {
  const topology = new Topology('word-count');
  const text = topology.spout('lines', source);
  const words = topology.bolt('split', text.shuffleGrouping(), execute(split), { executors: 8 });
  topology.bolt(
    'count',
    words.fieldsGrouping((word) => word),
    stateful({
      initial: 0,
      update: (count) => count + 1,
      emit: (count, word) => ({ word, count }),
    }),
    { executors: 12 },
  );
  return topology;
}

/** Times `work` on a file, after a short run that lets the compiler warm up. */
const overFile =
  (work, file = (bench, count) => bench.file(count)) =>
  async (bench) => {
    await work(file(bench, 10_000));
    const count = bench.size(500_000);
    const path = file(bench, count);
    return bench.time(count, () => work(path));
  };

const wordCounts = {
  rxstorm: overFile(async (path) => {
    let sum = 0;
    const counts$ = wordCount(lines(path)).run().output('count');
    await counts$.forEach((update) => (sum = checksum(sum, update)));
    return sum;
  }),

  'readline and streams': overFile(async (path) => {
    const counts = new Map();
    let sum = 0;
    await pipeline(
      Readable.from(readLines(path)),
      new Transform({
        objectMode: true,
        transform(line, _, done) {
          for (const word of split(line)) this.push(word);
          done();
        },
      }),
      new Transform({
        objectMode: true,
        transform(word, _, done) {
          const count = (counts.get(word) ?? 0) + 1;
          counts.set(word, count);
          done(null, { word, count });
        },
      }),
      new Writable({
        objectMode: true,
        write(update, _, done) {
          sum = checksum(sum, update);
          done();
        },
      }),
    );
    return sum;
  }),
};

function jsonFile(bench, count) {
  const path = join(bench.scratch, `${count}.jsonl`);
  const rows = bench.lines(count).map((text, id) => ({ id, time: 1.7e12 + id, text }));
  writeFileSync(path, rows.map((row) => `${JSON.stringify(row)}\n`).join(''));
  return path;
}

const jsonReads = {
  rxstorm: overFile(async (path) => {
    let sum = 0;
    const topology = new Topology('json');
    const rows = topology.spout('rows', jsonLines(path));
    const rows$ = topology.run().output(rows);
    await rows$.forEach(({ text }) => (sum += text.length));
    return sum;
  }, jsonFile),

  'readline and JSON.parse': overFile(async (path) => {
    let sum = 0;
    for await (const line of readLines(path)) sum += JSON.parse(line).text.length;
    return sum;
  }, jsonFile),
};

const SMALL_TOPOLOGY = `
  import { execute, Topology } from 'rxstorm';
  const topology = new Topology('start');
  topology.bolt('out', topology.spout('in', [1]).shuffleGrouping(), execute((n) => [n]));
  export default topology;`;

/** The median time from a new process to its first output, for each command in turn. */
async function startUp(bench) {
  const cwd = join(bench.scratch, 'project');
  mkdirSync(join(cwd, 'node_modules'), { recursive: true });
  symlinkSync(ROOT, join(cwd, 'node_modules/rxstorm'), 'junction');
  for (const name of ['rxjs', 'immer']) {
    symlinkSync(join(ROOT, 'node_modules', name), join(cwd, 'node_modules', name), 'junction');
  }
  writeFileSync(join(cwd, 'peer.mjs'), "import 'rxjs'; import 'immer'; console.log(1);");
  for (const name of ['t.mjs', 't.mts']) writeFileSync(join(cwd, name), SMALL_TOPOLOGY);
  const commands = [
    ['peer.mjs'],
    [CLI, 'run', 't.mjs'],
    [CLI, 'run', 't.mts'],
    [CLI, 'run', 't.mjs', '--workers', '2'],
  ];
  const times = commands.map(() => []);
  for (let round = 0; round < (bench.quick ? 5 : 11); round++) {
    for (const [index, args] of commands.entries()) {
      const start = performance.now();
      const child = spawn(process.execPath, args, { cwd, stdio: ['ignore', 'pipe', 'ignore'] });
      child.stdout.once('data', () => times[index].push(performance.now() - start));
      await once(child, 'close');
      if (times[index].length <= round) throw new Error(`${args.join(' ')} printed nothing`);
    }
  }
  const [peer, js, ts, workers] = times.map((all) => all.sort((a, b) => a - b)[all.length >> 1]);
  return [
    { label: 'a process that imports rxjs and immer', value: peer, unit: 'ms' },
    { label: 'first output of a .mjs topology', value: js, unit: 'ms' },
    { label: 'that against the import', value: js / peer, unit: '×', atMost: 2 },
    { label: 'first output of a .mts topology', value: ts, unit: 'ms' },
    { label: 'first output of a .mjs topology on 2 workers', value: workers, unit: 'ms' },
  ];
}

async function idle(bench) {
  const run = wordCount(lines(bench.file(100), { follow: true })).run();
  run.metrics.subscribe();
  await sleep(1500);
  const [before, span] = [process.cpuUsage(), bench.size(5000)];
  await sleep(span);
  const { user, system } = process.cpuUsage(before);
  await run.stop();
  const label = 'word count that follows a quiet log, with metrics on';
  return [{ label, value: (user + system) / 10 / span, unit: '% of a core', atMost: 1 }];
}

export default {
  races: {
    lines: {
      title: 'word count from a file; ours is a topology, with acks',
      unit: 'lines',
      programs: wordCounts,
      targets: [{ program: 'rxstorm', against: 'readline and streams', atLeast: 1.5 }],
    },
    'json-lines': {
      title: 'reading JSON Lines; ours is a topology, with acks',
      unit: 'lines',
      programs: jsonReads,
      targets: [{ program: 'rxstorm', against: 'readline and JSON.parse' }],
    },
  },
  measures: { 'start-up': startUp, idle },
};
