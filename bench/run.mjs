import { existsSync, mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { cpus, tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { runSuite } from './harness/suite.mjs';

const USAGE = `usage: npm run bench -- [FILE] [--only SUITE[/RACE]]... [--quick] [--rounds N]

  FILE      the text to work on, repeated as needed (default: seeded English-like text)
  --only    run this suite or race; a suite that needs more than Node runs only when named
  --quick   a fifth of the input and one round, for a rough figure
  --rounds  how often each program runs; the median counts (default 5)`;

const suitesFolder = new URL('./suites/', import.meta.url);
const suiteNames = readdirSync(suitesFolder)
  .filter((name) => name.endsWith('.mjs'))
  .map((name) => name.slice(0, -'.mjs'.length))
  .sort();

function readArguments() {
  const { values, positionals } = parseArgs({
    allowPositionals: true,
    options: {
      only: { type: 'string', multiple: true, default: [] },
      quick: { type: 'boolean', default: false },
      rounds: { type: 'string' },
    },
  });
  if (positionals.length > 1) throw new Error('give at most one FILE');
  const file = positionals[0] && resolve(process.env.INIT_CWD ?? '.', positionals[0]);
  if (file && !existsSync(file)) throw new Error(`there is no file ${file}`);
  const rounds = Number(values.rounds ?? (values.quick ? 1 : 5));
  if (!Number.isInteger(rounds) || rounds < 1) throw new Error('--rounds takes a positive integer');
  const only = values.only.map((choice) => choice.split('/'));
  for (const [name] of only) {
    if (suiteNames.includes(name)) continue;
    throw new Error(`there is no suite "${name}". The suites are ${suiteNames.join(', ')}`);
  }
  return { file, quick: values.quick, rounds, only };
}

let options;
try {
  options = readArguments();
} catch (error) {
  console.error(`${error.message}\n\n${USAGE}`);
  process.exit(2);
}

const { file, quick, rounds, only } = options;
const scratch = mkdtempSync(join(tmpdir(), 'rxstorm-bench-'));
process.on('exit', () => rmSync(scratch, { recursive: true, force: true }));
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(130));

console.log(`Node ${process.version}, ${cpus().length} × ${cpus()[0]?.model}`);
console.log(`Text: ${file ?? 'seeded, English-like'}. Median of ${rounds}.`);

const verdicts = [];
for (const name of suiteNames) {
  const named = only.filter(([suite]) => suite === name).map(([, race]) => race);
  if (only.length > 0 && named.length === 0) continue;
  const url = new URL(`${name}.mjs`, suitesFolder).href;
  try {
    const { default: suite } = await import(url);
    if (suite.needs && named.length === 0) {
      console.log(`\n${name}: not run, as it needs ${suite.needs}. Pass --only ${name}.`);
      continue;
    }
    const chosen = named.length > 0 && named.every(Boolean) ? named : undefined;
    const settings = { url, file, quick, scratch };
    verdicts.push(...(await runSuite(name, suite, settings, { rounds, chosen })));
  } catch (error) {
    console.error(`\n${name} FAILED: ${error.message}`);
    process.exitCode = 1;
  }
}
console.log(`\nTargets: ${verdicts.filter(Boolean).length} of ${verdicts.length} met.`);
