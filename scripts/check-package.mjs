// Checks the package as its users get it: from a tarball and from a git URL.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';

const manifest = JSON.parse(readFileSync('package.json', 'utf8'));
const scratch = mkdtempSync(join(tmpdir(), 'rxstorm-package-'));
process.on('exit', () => rmSync(scratch, { recursive: true, force: true }));

const FILES = {
  'package.json': '{ "private": true, "type": "module" }',
  'text.txt': 'the cow jumped\nover the moon\n',
  'pipe.mjs': `
    import { ack, execute, fieldsGrouping, replay, shuffleGrouping, spout, stateful } from 'rxstorm';
    const counts = {};
    await spout(['the cow jumped', 'over the moon']).pipe(
      replay({ retries: 3 }),
      shuffleGrouping(8, execute((line) => line.split(' '))),
      fieldsGrouping((word) => word, 12, stateful({
        initial: 0, update: (count) => count + 1, emit: (count, word) => ({ word, count }),
      })),
      ack(),
    ).forEach(({ word, count }) => (counts[word] = count));
    console.log(JSON.stringify(counts));`,
  'topology.ts': `
    import { execute, stateful, Topology } from 'rxstorm';
    import { lines } from 'rxstorm/files';
    const topology = new Topology('word-count');
    const text = topology.spout('text', lines('text.txt'));
    const words = topology.bolt('split', text.shuffleGrouping(), execute((line) => line.split(' ')));
    topology.bolt('count', words.fieldsGrouping((word) => word), stateful({
      initial: 0, update: (count) => count + 1, emit: (count, word) => ({ word, count }),
    }), { executors: 3 });
    export default topology;`,
  'no-client.mjs': `
    import { spout } from 'rxstorm';
    import { kafkaSpout } from 'rxstorm/kafka';
    spout(kafkaSpout({ brokers: '127.0.0.1', topics: ['t'], groupId: 'g' }))
      .subscribe({ error: (error) => console.log(error.message) });`,
  // Loading an entry needs none of the optional peers.
  'entries.ts': Object.keys(manifest.exports)
    .filter((path) => path !== './package.json')
    .map((path, index) => `export * as entry${index} from 'rxstorm${path.slice(1)}';`)
    .join('\n'),
};
const COUNTS = { the: 2, cow: 1, jumped: 1, over: 1, moon: 1 };

function run(cwd, command, ...args) {
  console.log(`$ ${command} ${args.join(' ')}`);
  try {
    return execFileSync(command, args, { cwd, encoding: 'utf8', stdio: ['ignore', 'pipe', 2] });
  } catch (error) {
    console.error(error.stdout ?? error.message);
    process.exit(1);
  }
}

function checkInstall(name, source) {
  const project = join(scratch, name);
  mkdirSync(project);
  for (const [file, text] of Object.entries(FILES)) writeFileSync(join(project, file), text);
  writeFileSync(join(project, 'entries.mjs'), FILES['entries.ts']);
  run(project, 'npm', 'install', '--no-audit', '--no-fund', '--prefer-offline', source, 'rxjs');

  run(project, 'node', 'entries.mjs');
  assert.match(run(project, 'node', 'no-client.mjs'), /npm install @platformatic\/kafka/);
  assert.deepEqual(JSON.parse(run(project, 'node', 'pipe.mjs')), COUNTS);
  for (const workers of ['1', '2']) {
    const cli = join(project, 'node_modules/.bin/rxstorm');
    const updates = run(project, cli, 'run', 'topology.ts', '--workers', workers)
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line).value);
    assert.deepEqual(Object.fromEntries(updates.map(({ word, count }) => [word, count])), COUNTS);
  }
  const types = ['--typeRoots', join(process.cwd(), 'node_modules/@types'), '--types', 'node'];
  const strict = ['--noEmit', '--strict', '--skipLibCheck', '--module', 'nodenext', ...types];
  run(
    project,
    join(process.cwd(), 'node_modules/.bin/tsc'),
    ...strict,
    'topology.ts',
    'entries.ts',
  );
}

run('.', 'npm', 'pack', '--silent', '--pack-destination', scratch);
const tarball = join(scratch, `${manifest.name}-${manifest.version}.tgz`);
run('.', 'node_modules/.bin/publint', 'run', tarball, '--strict');
run('.', 'node_modules/.bin/attw', tarball, '--profile', 'esm-only');
checkInstall('from-tarball', tarball);
checkInstall('from-git', `git+${pathToFileURL(process.cwd()).href}`);
console.log('The package installs and counts words, from a tarball and from a git URL.');
