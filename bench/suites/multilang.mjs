import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { ack, fieldsGrouping, replay, spout, stateful } from 'rxstorm';
import { shellBolt } from 'rxstorm/multilang';

const STORM_VERSION = '2.8.3';
const CLIENTS = { javascript: 'storm.js', python: 'storm.py' };
const WARM_UP = 0.2;

const here = (path) => join(import.meta.dirname, path);

/** Unpacks Storm's own clients from its released artifacts. */
async function unpackClients(folder) {
  const { unzipSync } = await import('fflate');
  for (const [language, file] of Object.entries(CLIENTS)) {
    const artifact = `multilang-${language}`;
    const args = [
      `-Dartifact=org.apache.storm:${artifact}:${STORM_VERSION}`,
      `-DoutputDirectory=${folder}`,
    ];
    execFileSync('mvn', ['--quiet', 'dependency:copy', ...args], { cwd: folder, stdio: 'inherit' });
    const jar = unzipSync(readFileSync(join(folder, `${artifact}-${STORM_VERSION}.jar`)));
    writeFileSync(join(folder, file), jar[`resources/${file}`]);
  }
  return folder;
}

/** Word count with the split bolt in a child. The clock starts once the child has warmed up. */
async function wordCount(bench, size, command, args, env) {
  const count = bench.size(size);
  const warmUp = Math.ceil(count * WARM_UP);
  const result = { words: 0, checksum: 0 };
  let acked = 0;
  let start = 0;
  let ms = 0;
  const onAck = () => {
    if (++acked === warmUp) start = performance.now();
    if (acked === warmUp + count) ms = performance.now() - start;
  };
  const counter = stateful({
    initial: 0,
    update: (n) => n + 1,
    emit: (n, { word }) => ({ word, n }),
  });
  await spout(bench.lines(warmUp + count), { onAck, volatile: true })
    .pipe(
      replay(),
      shellBolt(command, args, { outputFields: ['word'], env }),
      fieldsGrouping('word', 1, counter),
      ack(),
    )
    .forEach(({ word, n }) => {
      result.words++;
      result.checksum = (result.checksum + Math.imul(n, word.length + 1)) | 0;
    });
  return { count, ms, result };
}

const onNode = (bench, script, ...args) =>
  wordCount(bench, 50_000, process.execPath, [here(`multilang/${script}`), ...args]);

const onPython = (bench, script, folder) =>
  wordCount(bench, 10_000, 'python3', [here(`multilang/${script}`)], { PYTHONPATH: folder });

export default {
  needs: 'Python, and Maven or STORM_CLIENTS (a folder with storm.js and storm.py)',
  async setup(bench) {
    const { STORM_CLIENTS } = process.env;
    return { clients: STORM_CLIENTS ? resolve(STORM_CLIENTS) : await unpackClients(bench.scratch) };
  },
  races: {
    javascript: {
      title: 'word count under shellBolt, the split bolt in a Node child',
      unit: 'lines',
      programs: {
        serveBolt: (bench) => onNode(bench, 'split-rxstorm.mjs'),
        'storm.js': (bench) => onNode(bench, 'split-storm.cjs', bench.context.clients),
        'storm.js, no task ids': (bench) =>
          onNode(bench, 'split-storm.cjs', bench.context.clients, 'no-ids'),
      },
      targets: [
        { program: 'serveBolt', against: 'storm.js', atLeast: 2 },
        { program: 'serveBolt', against: 'storm.js, no task ids' },
      ],
    },
    python: {
      title: 'word count under shellBolt, the split bolt in a Python child',
      unit: 'lines',
      programs: {
        'example client': (bench) =>
          onPython(bench, 'split_plain.py', here('../../examples/multilang')),
        'storm.py': (bench) => onPython(bench, 'split_storm.py', bench.context.clients),
      },
      targets: [{ program: 'example client', against: 'storm.py' }],
    },
  },
};
