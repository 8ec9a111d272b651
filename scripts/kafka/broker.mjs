// A Kafka broker on loopback, for tests, benchmarks and the example. It needs Java 17,
// and Maven unless KAFKA_HOME is set. `node scripts/kafka/broker.mjs [PORT]` runs one until Ctrl-C.
import { execFile, spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';

const POM = fileURLToPath(new URL('pom.xml', import.meta.url));
const CACHE = fileURLToPath(new URL('../../.cache/kafka', import.meta.url));
const HOST = '127.0.0.1';
const START_TIMEOUT = 180_000;

async function run(command, args) {
  try {
    await promisify(execFile)(command, args);
  } catch (cause) {
    const output = `${cause.stdout}${cause.stderr}`.slice(-3000);
    const reason = cause.code === 'ENOENT' ? 'it is not installed' : output;
    throw new Error(`The Kafka broker needs ${command}, which failed: ${reason}`, { cause });
  }
}

function classPathIn(home) {
  const libs = join(home, 'libs');
  if (fs.existsSync(libs)) return join(libs, '*');
  throw new Error(`KAFKA_HOME must be a binary distribution of Kafka, but there is no ${libs}.`);
}

/** The class path of a broker, which also holds Kafka's Java client. */
export async function kafkaClassPath() {
  if (process.env.KAFKA_HOME) return classPathIn(process.env.KAFKA_HOME);
  // Written last, so that a download that was cut short, or is of another version, is done again.
  const stamp = join(CACHE, 'pom.xml');
  if (!fs.existsSync(stamp) || !fs.readFileSync(stamp).equals(fs.readFileSync(POM))) {
    fs.rmSync(CACHE, { recursive: true, force: true });
    const copy = ['dependency:copy-dependencies', `-DoutputDirectory=${CACHE}`];
    await run('mvn', ['--quiet', '--batch-mode', '--file', POM, '-DincludeScope=runtime', ...copy]);
    fs.copyFileSync(POM, stamp);
  }
  return join(CACHE, '*');
}

async function freePorts(count) {
  const servers = Array.from({ length: count }, () => createServer().listen(0, HOST));
  await Promise.all(servers.map((server) => once(server, 'listening')));
  const ports = servers.map((server) => server.address().port);
  await Promise.all(servers.map((server) => once(server.close(), 'close')));
  return ports;
}

function brokerProperties(dir, listeners, cluster) {
  const id = ++cluster.size;
  const controller = `${HOST}:${cluster.controllerPort}`;
  const addresses = Object.entries(listeners).map(([name, port]) => `${name}://${HOST}:${port}`);
  const protocols = Object.keys(listeners).map((name) => `${name}:${name}`);
  return {
    'process.roles': id === 1 ? 'broker,controller' : 'broker',
    'node.id': id,
    'controller.quorum.voters': `1@${controller}`,
    'controller.listener.names': 'CONTROLLER',
    listeners: [...addresses, ...(id === 1 ? [`CONTROLLER://${controller}`] : [])].join(),
    'listener.security.protocol.map': ['CONTROLLER:PLAINTEXT', ...protocols].join(),
    'advertised.listeners': addresses.join(),
    'log.dirs': join(dir, 'data'),
    'auto.create.topics.enable': false,
    'offsets.topic.replication.factor': 1,
    'offsets.topic.num.partitions': 1,
    'transaction.state.log.replication.factor': 1,
    'transaction.state.log.min.isr': 1,
    'transaction.state.log.num.partitions': 1,
    'group.initial.rebalance.delay.ms': 0,
    'group.min.session.timeout.ms': 1000,
    'log.cleaner.dedupe.buffer.size': 4_000_000,
    'log.cleaner.backoff.ms': 200,
    // A restarted broker waits this long for its former registration to lapse.
    'broker.session.timeout.ms': 6000,
    'broker.heartbeat.interval.ms': 500,
  };
}

/**
 * Starts a broker with no topics, and resolves once it serves. `listeners` adds protocols, such as
 * `'SASL_SSL'`, whose addresses come back under the same name; `properties` adds broker settings.
 * With `beside`, a broker started before, it joins that one's cluster.
 */
export async function startBroker({ port, listeners = [], properties = {}, beside } = {}) {
  const classPath = await kafkaClassPath();
  const dir = fs.mkdtempSync(join(tmpdir(), 'rxstorm-kafka-'));
  const [controllerPort, freePort, ...more] = await freePorts(2 + listeners.length);
  const cluster = beside?.cluster ?? {
    id: randomBytes(16).toString('base64url'),
    controllerPort,
    size: 0,
  };
  const ports = { PLAINTEXT: port ?? freePort };
  listeners.forEach((name, index) => (ports[name] = more[index]));
  const config = join(dir, 'server.properties');
  const settings = { ...brokerProperties(dir, ports, cluster), ...properties };
  fs.writeFileSync(
    config,
    Object.entries(settings)
      .map((pair) => pair.join('='))
      .join('\n'),
  );

  const java = ['-Xmx384m', '-XX:+UseSerialGC', '-XX:TieredStopAtLevel=1', '-cp', classPath];
  let child;
  const discard = () => {
    child?.kill('SIGKILL');
    fs.rmSync(dir, { recursive: true, force: true, maxRetries: 5 });
  };
  process.once('exit', discard);

  async function start() {
    child = spawn('java', [
      ...java,
      '-Dorg.apache.logging.log4j.level=INFO',
      'kafka.Kafka',
      config,
    ]);
    await untilStarted(child);
  }

  async function halt(signal = 'SIGTERM') {
    if (!child || child.exitCode !== null || child.signalCode !== null) return;
    child.kill(signal);
    await once(child, 'exit');
  }

  async function stop() {
    await halt('SIGKILL');
    process.off('exit', discard);
    discard();
  }

  try {
    const id = `--cluster-id=${cluster.id}`;
    await run('java', [...java, 'kafka.tools.StorageTool', 'format', id, '--config', config]);
    await start();
  } catch (error) {
    await stop();
    throw error;
  }
  const addresses = Object.fromEntries(
    Object.entries(ports).map(([name, number]) => [name, `${HOST}:${number}`]),
  );
  // `halt` keeps the data and the ports for another `start`. `stop` removes the data.
  return { address: addresses.PLAINTEXT, addresses, cluster, halt, start, stop };
}

function untilStarted(child) {
  return new Promise((resolve, reject) => {
    let log = '';
    const refuse = (why) => reject(new Error(`The Kafka broker ${why}. Its log ends:\n${log}`));
    const timer = setTimeout(() => refuse('did not start in time'), START_TIMEOUT).unref();
    const read = (text) => {
      log = log.slice(-4000) + text;
      if (!log.includes('Kafka Server started')) return;
      clearTimeout(timer);
      resolve();
    };
    child.stdout.setEncoding('utf8').on('data', read);
    child.stderr.setEncoding('utf8').on('data', read);
    child.on('error', reject).on('close', (code) => refuse(`exited with ${code}`));
  });
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit());
  const { address } = await startBroker({ port: Number(process.argv[2] ?? 9092) });
  console.log(`Kafka is at ${address}. Ctrl-C stops it and removes its data.`);
}
