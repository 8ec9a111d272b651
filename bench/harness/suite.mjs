import { fork } from 'node:child_process';
import { createBench } from './bench.mjs';

const CHILD = new URL('./child.mjs', import.meta.url);

/** Runs and prints a suite's races and measures. Gives, for each target, whether it was met. */
export async function runSuite(name, suite, settings, { rounds, chosen }) {
  const { races = {}, measures = {} } = suite;
  const parts = [...Object.keys(races), ...Object.keys(measures)];
  for (const part of chosen ?? []) {
    if (!parts.includes(part)) throw new Error(`there is no "${part}", only ${parts.join(', ')}`);
  }
  const cleanUps = [];
  const verdicts = [];
  try {
    const defer = (cleanUp) => cleanUps.unshift(cleanUp);
    const context = await suite.setup?.({ ...createBench(settings), defer });
    for (const part of chosen ?? parts) {
      const job = { settings: { ...settings, context } };
      const race = races[part];
      console.log(`\n${name}/${part}${race?.title ? `: ${race.title}` : ''}`);
      verdicts.push(
        ...(race
          ? printRace(race, await runRace(race, { ...job, race: part }, rounds))
          : printFigures(await inChild({ ...job, measure: part }))),
      );
    }
  } finally {
    for (const cleanUp of cleanUps) await cleanUp();
  }
  return verdicts;
}

function inChild(job) {
  const child = fork(CHILD, [JSON.stringify(job)], { execArgv: ['--expose-gc'] });
  const kill = () => child.kill();
  process.once('exit', kill);
  return new Promise((resolve, reject) => {
    let report;
    child.on('message', (message) => (report = message));
    child.on('error', reject);
    child.on('close', (code, signal) => {
      process.off('exit', kill);
      if (report) resolve(report);
      else reject(new Error(`"${job.program ?? job.measure}" ended with ${signal ?? code}`));
    });
  });
}

/** Programs take turns, so that a drift in the machine's speed falls on all alike. */
async function runRace(race, job, rounds) {
  const rates = new Map(Object.keys(race.programs).map((program) => [program, []]));
  let first;
  for (let round = 0; round < rounds; round++) {
    const order = round % 2 === 0 ? [...rates.keys()] : [...rates.keys()].reverse();
    for (const program of order) {
      const { count, ms, digest, preview } = await inChild({ ...job, program });
      first ??= { program, digest, preview };
      if (digest !== first.digest) {
        throw new Error(
          `results differ.\n  ${first.program}: ${first.preview}\n  ${program}: ${preview}`,
        );
      }
      rates.get(program).push((count / ms) * 1000);
    }
  }
  return rates;
}

function median(numbers) {
  const sorted = numbers.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

const format = (number) => number.toLocaleString('en-US', { maximumSignificantDigits: 3 });

function printRace({ unit, targets = [] }, rates) {
  const width = Math.max(...[...rates.keys()].map((program) => program.length));
  for (const [program, runs] of rates) {
    const rate = `${format(median(runs)).padStart(10)} ${unit}/s`;
    const range = `  (${format(Math.min(...runs))} to ${format(Math.max(...runs))})`;
    console.log(`  ${program.padEnd(width)}  ${rate}${runs.length > 1 ? range : ''}`);
  }
  return printFigures(
    targets.map(({ program, against, atLeast }) => ({
      label: `${program} against ${against}`,
      value: median(rates.get(program)) / median(rates.get(against)),
      unit: '×',
      atLeast,
    })),
  );
}

function printFigures(figures) {
  return figures.flatMap(({ label, value, unit, atLeast, atMost }) => {
    const show = (number) => `${format(number)}${unit === '×' ? '' : ' '}${unit}`;
    if (atLeast === undefined && atMost === undefined) {
      console.log(`  ${label}: ${show(value)}`);
      return [];
    }
    const met = atLeast === undefined ? value <= atMost : value >= atLeast;
    const target = atLeast === undefined ? `at most ${show(atMost)}` : `at least ${show(atLeast)}`;
    console.log(`  ${label}: ${show(value)}, target ${target}: ${met ? 'met' : 'MISSED'}`);
    return [met];
  });
}
