// A one-machine Apache Storm cluster, with Redis, on loopback. Tests and the race import
// `startCluster`; `node scripts/storm-cluster.mjs` keeps one running until Ctrl+C.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { connect, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { loopback, stormJars } from './storm/java.mjs';

const HOST = '127.0.0.1';
const SLOTS = 4;

/** JVM flags that trade top speed for a quick start. */
export const QUICK_JVM = ['-XX:TieredStopAtLevel=1', '-XX:+UseSerialGC', '-XX:-UsePerfData'];

async function freePorts(count) {
  const servers = Array.from({ length: count }, () => createServer().listen(0, HOST));
  await Promise.all(servers.map((server) => once(server, 'listening')));
  const ports = servers.map((server) => server.address().port);
  await Promise.all(servers.map((server) => once(server.close(), 'close')));
  return ports;
}

async function listening(port, child, log) {
  const deadline = Date.now() + 300_000;
  while (child.exitCode === null && Date.now() < deadline) {
    const socket = connect(port, HOST);
    const open = await once(socket, 'connect').then(Boolean, () => false);
    socket.destroy();
    if (open) return;
    await sleep(100);
  }
  throw new Error(`${child.spawnfile} did not start:\n${log().slice(-4000)}`);
}

function settings({ home, zookeeper, nimbus, supervisor, slots, flags }) {
  return {
    'storm.local.dir': join(home, 'local'),
    'storm.local.hostname': HOST,
    'storm.zookeeper.servers': [HOST],
    'storm.zookeeper.port': zookeeper,
    'storm.daemon.metrics.reporter.plugins': [],
    'storm.blobstore.replication.factor': 1,
    'nimbus.seeds': [HOST],
    'nimbus.thrift.port': nimbus,
    'nimbus.monitor.freq.secs': 1,
    'nimbus.task.timeout.secs': 120,
    'supervisor.thrift.port': supervisor,
    'supervisor.slots.ports': slots,
    'supervisor.monitor.frequency.secs': 1,
    'supervisor.worker.timeout.secs': 120,
    'supervisor.worker.shutdown.sleep.secs': 1,
    'task.refresh.poll.secs': 1,
    'executor.metrics.frequency.secs': 1,
    'worker.childopts': ['-Xmx%HEAP-MEM%m', ...flags].join(' '),
    'topology.worker.childopts': QUICK_JVM.join(' '),
    'topology.worker.logwriter.childopts': ['-Xmx32m', ...QUICK_JVM].join(' '),
    // Idle executors otherwise spin, which starves the rest on a small machine.
    'topology.bolt.wait.progressive.level2.count': 0,
  };
}

/** Resolves once Nimbus, the Supervisor and Redis listen. `stop` ends them and their workers. */
export async function startCluster() {
  const jars = stormJars();
  const { jar, flags } = loopback();
  const [zookeeper, nimbus, supervisor, redis, ...slots] = await freePorts(4 + SLOTS);
  const home = fs.mkdtempSync(join(tmpdir(), 'rxstorm-cluster-'));
  const [conf, logs, log4j] = ['conf', 'logs', 'log4j2'].map((name) => join(home, name));
  for (const directory of [conf, logs, log4j]) fs.mkdirSync(directory);
  fs.symlinkSync(jars, join(home, 'lib-worker'));
  fs.copyFileSync(new URL('storm/log4j2.xml', import.meta.url), join(log4j, 'worker.xml'));
  const yaml = settings({ home, zookeeper, nimbus, supervisor, slots, flags });
  fs.writeFileSync(join(conf, 'storm.yaml'), JSON.stringify(yaml, null, 2));

  const log = () =>
    fs
      .readdirSync(logs, { withFileTypes: true })
      .filter((entry) => entry.isFile())
      .map(({ name }) => `--- ${name}\n${fs.readFileSync(join(logs, name), 'utf8')}`)
      .join('');
  const children = [];
  // Each leads a process group, so that one signal ends the workers and their children too.
  const start = async (command, args) => {
    const output = fs.openSync(join(logs, `${command}.out`), 'a');
    const env = { ...process.env, PATH: dirname(process.execPath) + delimiter + process.env.PATH };
    const stdio = ['ignore', output, output];
    const child = spawn(command, args, { cwd: home, env, detached: true, stdio });
    fs.closeSync(output);
    await once(child, 'spawn');
    children.push(child);
    return child;
  };
  const stop = () => {
    process.off('exit', stop);
    for (const { pid } of children.splice(0)) {
      try {
        process.kill(-pid, 'SIGKILL');
      } catch (error) {
        if (error.code !== 'ESRCH') throw error;
      }
    }
    fs.rmSync(home, { recursive: true, force: true, maxRetries: 10 });
  };
  process.once('exit', stop);
  for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => process.exit(1));

  const java = [
    ...QUICK_JVM,
    `-Dstorm.home=${home}`,
    `-Dstorm.log.dir=${logs}`,
    `-Dlog4j.configurationFile=${join(log4j, 'worker.xml')}`,
  ];
  const classpath = [join(jars, '*'), conf];
  try {
    const store = await start('redis-server', ['--bind', HOST, '--port', redis, '--save', '']);
    const daemons = await start('java', [
      '-Xmx384m',
      '-Dzookeeper.forceSync=no',
      ...java,
      ...flags,
      '-cp',
      [...classpath, jar].join(delimiter),
      'Daemons',
      join(home, 'zookeeper'),
      zookeeper,
    ]);
    await listening(redis, store, log);
    await listening(supervisor, daemons, log);
  } catch (error) {
    stop();
    throw error;
  }
  return {
    nimbus: `${HOST}:${nimbus}`,
    redis: `redis://${HOST}:${redis}`,
    home,
    log,
    stop,
    /** The process id of the JVM that serves a topology on a worker's port. */
    workerPid: (id, port) =>
      Number(fs.readFileSync(join(logs, 'workers-artifacts', id, `${port}`, 'worker.pid'), 'utf8')),
    /** The arguments of `java` that run a jar's main class as `storm jar` does. */
    stormJar: (path, ...args) => [
      ...java,
      `-Dstorm.jar=${path}`,
      '-cp',
      [...classpath, path].join(delimiter),
      ...args,
    ],
  };
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const { nimbus, redis, home } = await startCluster();
  console.log(`--nimbus ${nimbus} --redis ${redis}\nLogs are in ${join(home, 'logs')}.`);
}
