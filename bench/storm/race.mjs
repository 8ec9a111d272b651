// Races tuned Apache Storm on the same text, with acking on. Storm's programs run in one worker of a
// real cluster, and only that JVM counts towards its memory and its start.
import * as fs from 'node:fs';
import { cpus, tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { unzipSync } from 'fflate';
import { startCluster } from '../../scripts/storm-cluster.mjs';
import { stormJars } from '../../scripts/storm/java.mjs';
import { englishLikeText } from '../harness/text.mjs';
import { inJava, locally, submitted } from './runners.mjs';

const scratch = fs.mkdtempSync(join(tmpdir(), 'rxstorm-race-'));
process.on('exit', () => fs.rmSync(scratch, { recursive: true, force: true }));
const child = join(scratch, 'split.cjs');

const PROGRAMS = {
  java: { title: 'Storm: word count', run: inJava },
  'java-chain': { title: 'Storm: chain', run: inJava, work: 'chain' },
  'java-paced': { title: 'Storm: word count at 10,000 lines/s', run: inJava, rate: 10_000 },
  'java-shell': { title: 'Storm: word count, split on storm.js', run: inJava, child },
  submitted: { title: 'ours on Storm: word count', run: submitted, maxPending: 20_000 },
  redis: {
    title: 'ours on Storm: word count in Redis',
    run: submitted,
    maxPending: 20_000,
    stored: true,
  },
  local: { title: 'ours: word count', run: locally },
  workers: {
    title: 'ours: word count on 2 workers',
    run: locally,
    executors: 2,
    maxPending: 20_000,
  },
  chain: { title: 'ours: chain', run: locally, work: 'chain' },
  paced: { title: 'ours: word count at 10,000 lines/s', run: locally, rate: 10_000 },
  shell: { title: 'ours: word count, split on storm.js', run: locally, child },
};

/** What is compared, the best of our programs, Storm's, and the ratio to reach. */
const TARGETS = [
  ['local word count', 'rate', ['local', 'workers'], 'java', { atLeast: 2 }],
  ['local chain', 'rate', ['chain'], 'java-chain', { atLeast: 3 }],
  ['p99 at 10,000 lines/s', 'p99', ['paced'], 'java-paced', { atMost: 1 / 2 }],
  ['memory', 'megabytes', ['local'], 'java', { atMost: 1 / 3 }],
  ['start to first ack', 'firstAck', ['local'], 'java', { atMost: 1 / 10 }],
  ['submitted, against storm.js', 'rate', ['submitted'], 'java-shell', { atLeast: 5 }],
  ['submitted, against Java', 'rate', ['submitted'], 'java', {}],
  ['submitted with Redis, against storm.js', 'rate', ['redis'], 'java-shell', {}],
  ['multilang host', 'rate', ['shell'], 'java-shell', { atLeast: 2 }],
];

const USAGE = `usage: npm run bench:storm -- [FILE] [--quick] [--only PROGRAM]...

  FILE     the text to work on, repeated as needed (default: seeded English-like text)
  --quick  one short round, for a rough figure; the JVM is not yet warm
  --only   ${Object.keys(PROGRAMS).join(', ')}`;

function readArguments() {
  const { values, positionals } = parseArgs({
    allowPositionals: true,
    options: { quick: { type: 'boolean' }, only: { type: 'string', multiple: true } },
  });
  const { quick, only = Object.keys(PROGRAMS) } = values;
  const unknown = only.find((name) => !Object.hasOwn(PROGRAMS, name));
  if (unknown) throw new Error(`there is no program "${unknown}"`);
  if (positionals.length > 1) throw new Error('give at most one FILE');
  const file = positionals[0] && resolve(process.env.INIT_CWD ?? '.', positionals[0]);
  // With single spaces between words, Java and JavaScript split a line alike.
  const lines = (file ? fs.readFileSync(file, 'utf8') : englishLikeText())
    .split('\n')
    .map((line) => line.trim().replaceAll(/\s+/g, ' '))
    .filter(Boolean);
  if (lines.length === 0) throw new Error(`${file} has no words`);
  const timing = quick
    ? { warmUp: 2000, round: 1500, rounds: 1 }
    : { warmUp: 8000, round: 3000, rounds: 3 };
  return { only, file, lines, timing };
}

let options;
try {
  options = readArguments();
} catch (error) {
  console.error(`${error.message}\n\n${USAGE}`);
  process.exit(2);
}
const { only, file, lines, timing } = options;

/** How many values the last bolt must have taken, for so many acked lines. */
function valuesIn(acked, work) {
  if (work === 'chain') return acked;
  const times = (index) => Math.floor(acked / lines.length) + Number(index < acked % lines.length);
  return lines.reduce((sum, line, index) => sum + times(index) * line.split(' ').length, 0);
}

const jarNamed = (prefix) => fs.readdirSync(stormJars()).find((name) => name.startsWith(prefix));
const text = join(scratch, 'text.txt');
fs.writeFileSync(text, lines.join('\n'));
if (only.some((name) => PROGRAMS[name].child)) {
  const jar = jarNamed('multilang-javascript');
  if (!jar) throw new Error(`storm.js is in multilang-javascript.jar, which ${stormJars()} lacks`);
  const files = unzipSync(fs.readFileSync(join(stormJars(), jar)));
  fs.writeFileSync(join(scratch, 'storm.js'), files['resources/storm.js']);
  fs.copyFileSync(new URL('split.cjs', import.meta.url), child);
}

console.log(
  `Node ${process.version}, ${jarNamed('storm-client')}, ${cpus().length} × ${cpus()[0]?.model}`,
);
console.log(`Text: ${file ?? 'seeded, English-like'}. Median of ${timing.rounds}.\n`);

const results = {};
let cluster;
for (const [name, { title, run, ...settings }] of Object.entries(PROGRAMS)) {
  if (!only.includes(name)) continue;
  // Storm's idle daemons would take from the local programs, which come last.
  if (run === locally) cluster?.stop();
  else cluster ??= await startCluster();
  const report = join(scratch, name);
  const race = { work: 'words', rate: 0, text, report, ...timing, ...settings };
  const result = await run(cluster, name, race);
  const counts = fs.readFileSync(`${report}.taken`, 'utf8').trim().split('\n');
  const [taken, expected] = [
    counts.reduce((sum, n) => sum + Number(n), 0),
    valuesIn(result.acked, race.work),
  ];
  if (taken !== expected) throw new Error(`${title} took ${taken} values, not ${expected}`);
  const rate = result.rates.toSorted((a, b) => a - b)[result.rates.length >> 1];
  results[name] = { ...result, rate };
  const figures = [`${Math.round(rate).toLocaleString('en').padStart(11)} lines/s`];
  if (run !== submitted && !race.child) {
    figures.push(
      `${Math.round(result.megabytes)} MB`,
      `first ack at ${Math.round(result.firstAck)} ms`,
    );
  }
  if (race.rate > 0) figures.push(`p99 ${result.p99.toPrecision(2)} ms`);
  console.log(`${title.padEnd(38)}${figures.join(', ')}`);
}
cluster?.stop();

console.log();
for (const [title, figure, names, rival, { atLeast, atMost }] of TARGETS) {
  const ours = names.filter((name) => results[name]).map((name) => results[name][figure]);
  if (ours.length === 0 || !results[rival]) continue;
  const ratio = Math.max(...ours) / results[rival][figure];
  const met = ratio >= (atLeast ?? 0) && ratio <= (atMost ?? Infinity);
  const target = atLeast ? `at least ${atLeast}×` : atMost && `at most 1/${1 / atMost}`;
  const shown = atMost ? `1/${(1 / ratio).toFixed(1)}` : `${ratio.toFixed(2)}×`;
  console.log(
    `${title.padEnd(40)}${shown.padStart(8)}${target ? `  ${target}: ${met ? 'met' : 'MISSED'}` : ''}`,
  );
}
