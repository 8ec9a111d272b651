// The three ways in which a program of the race is run. Each gives the spout's report.
import { execFile, execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { killTopology, submitTopology } from 'rxstorm/storm';
import { compile } from '../../scripts/storm/java.mjs';

const PARK = 'org.apache.storm.policy.WaitStrategyPark';

/** The fastest settings that we found for Storm on two cores. */
const TUNED = {
  'topology.workers': 1,
  'topology.worker.childopts': '-XX:+UseParallelGC',
  'topology.max.spout.pending': 2000,
  'topology.stats.sample.rate': 0.001,
  'topology.disable.loadaware.messaging': true,
  'topology.spout.wait.strategy': PARK,
  'topology.spout.wait.park.microsec': 20,
  'topology.bolt.wait.strategy': PARK,
  'topology.bolt.wait.park.microsec': 50,
  'topology.backpressure.wait.strategy': PARK,
  'topology.backpressure.wait.park.microsec': 100,
};

/** Waits for a file that ends in a line break. */
async function written(path, { warmUp, round, rounds }, alive = () => true) {
  const deadline = Date.now() + warmUp + round * rounds + 240_000;
  for (; alive() && Date.now() < deadline; await sleep(200)) {
    const text = existsSync(path) ? readFileSync(path, 'utf8') : '';
    if (text.endsWith('\n')) return text;
  }
  throw new Error(`the program did not write ${path}`);
}

/** The report, with the memory of the process that wrote it, which must still run. */
async function reportOf(race, alive) {
  const report = JSON.parse(await written(race.report, race, alive));
  const kilobytes = execFileSync('ps', ['-o', 'rss=', '-p', report.pid], { encoding: 'utf8' });
  return { ...report, megabytes: Number(kilobytes) / 1024 };
}

export async function inJava(cluster, name, race) {
  const jar = compile([new URL('Race.java', import.meta.url)]);
  const batching = race.work === 'chain' ? { 'topology.producer.batch.size': 100 } : {};
  const conf = JSON.stringify({ ...TUNED, ...batching, race });
  await promisify(execFile)('java', cluster.stormJar(jar, 'Race', name, conf));
  const report = await reportOf(race);
  await killTopology(name, { nimbus: cluster.nimbus, drain: 0 });
  return report;
}

export async function submitted({ nimbus, redis }, name, race) {
  await submitTopology(new URL('topology.mjs', import.meta.url), {
    nimbus,
    name,
    params: race,
    conf: { 'topology.worker.childopts': TUNED['topology.worker.childopts'] },
    wait: 0,
    ...(race.stored && { redis }),
  });
  const report = await reportOf(race);
  await killTopology(name, { nimbus, drain: 0 });
  await written(`${race.report}.taken`, race);
  return report;
}

export async function locally(_cluster, _name, race) {
  const script = fileURLToPath(new URL('local.mjs', import.meta.url));
  const stdio = ['pipe', 'inherit', 'inherit'];
  const child = spawn(process.execPath, [script, JSON.stringify(race)], { stdio });
  const closed = once(child, 'close');
  const report = await reportOf(race, () => child.exitCode === null);
  child.stdin.end();
  await closed;
  return report;
}
