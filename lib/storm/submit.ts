import { realpathSync } from 'node:fs';
import {
  check,
  checkOptions,
  COUNT,
  FUNCTION,
  TEXT,
  type Rule,
  type Rules,
} from '../errors/check.ts';
import { isPlainObject } from '../errors/show.ts';
import { StormError } from '../errors/storm-error.ts';
import { topologyPath } from '../loader/index.ts';
import type { Manifest } from './manifest.ts';
import * as api from './nimbus/api.ts';
import {
  MILLISECONDS,
  NIMBUS_RULES,
  parseSeeds,
  withNimbus,
  type Nimbus,
  type NimbusOptions,
} from './nimbus/client.ts';
import { bundle } from './package/bundle.ts';
import { describe } from './package/describe.ts';
import { LAUNCHER, Stage } from './package/stage.ts';
import { untilRunning } from './started.ts';
import { toStatus, type TopologyStatus } from './status.ts';
import { toStormTopology } from './translate.ts';

export type Progress =
  | { readonly step: 'bundle' }
  | { readonly step: 'upload'; readonly sent: number; readonly total: number }
  | { readonly step: 'start' };

export interface SubmitOptions extends NimbusOptions {
  /** Its name on the cluster, and that of its state in Redis. Default: the topology's. */
  readonly name?: string;
  /** Storm workers. Default: the topology's. */
  readonly workers?: number;
  /** The URL of the Redis that keeps state and positions, as the supervisors reach it. */
  readonly redis?: string;
  /** JSON data for the file's default export, if that is a function. */
  readonly params?: unknown;
  /** Storm's own settings, such as `topology.worker.childopts`. */
  readonly conf?: Readonly<Record<string, unknown>>;
  /** Further files and folders to upload. Relative paths find them on the supervisors too. */
  readonly include?: readonly string[];
  /** Packages to leave out of the bundle, such as native addons. `include` their folders. */
  readonly external?: readonly string[];
  /** The command that starts Node on the supervisors. Default `node`. */
  readonly node?: string;
  /** Milliseconds to wait for the components to run, or 0 not to wait. Default 180,000. */
  readonly wait?: number;
  readonly onProgress?: (progress: Progress) => void;
}

/** Nimbus closes the connection on a frame of 1 MiB. */
const CHUNK = 300_000;
/** The conf goes in one frame too. */
const MAX_CONF = 200_000;

function isJson(value: unknown, depth = 0): boolean {
  if (Array.isArray(value) || isPlainObject(value)) {
    return depth < 100 && Object.values(value).every((item) => isJson(item, depth + 1));
  }
  return (
    value === null ||
    Number.isFinite(value) ||
    ['string', 'boolean', 'undefined'].includes(typeof value)
  );
}

const JSON_DATA: Rule = ['JSON data', (value) => isJson(value)];
const CONF: Rule = [
  `a JSON object of up to ${MAX_CONF} characters that leaves Storm its ackers and message timeouts`,
  (conf) =>
    isPlainObject(conf) &&
    isJson(conf) &&
    JSON.stringify(conf).length <= MAX_CONF &&
    conf['topology.acker.executors'] !== 0 &&
    conf['topology.enable.message.timeouts'] !== false,
];

const TEXTS: Rule = ['a list of strings', (list) => Array.isArray(list) && list.every(TEXT[1])];
const NAME: Rule = [
  'free of ".", ":", "/" and "\\" for Storm to take it (the name option gives it another)',
  (name) => typeof name === 'string' && /^[^.:/\\]+$/.test(name),
];
const RULES: Rules<SubmitOptions> = {
  ...NIMBUS_RULES,
  name: NAME,
  workers: COUNT,
  redis: TEXT,
  params: JSON_DATA,
  conf: CONF,
  include: TEXTS,
  external: TEXTS,
  node: TEXT,
  wait: MILLISECONDS,
  onProgress: FUNCTION,
};

/**
 * Runs the topology that `file` exports on an Apache Storm cluster, and resolves once its
 * components run. If one fails first, the topology is killed, and this rejects with that error.
 *
 * @example
 * await submitTopology('word-count.ts', { nimbus: 'nimbus1', redis: 'redis://cache1' });
 */
export async function submitTopology(
  file: string | URL,
  options: SubmitOptions,
): Promise<TopologyStatus> {
  checkOptions('submitTopology', options, RULES);
  const { redis, node = 'node', wait = 180_000, onProgress } = options;
  // The URL may hold a password, so the message leaves it out.
  if (redis !== undefined && !(/^rediss?:\/\/./.test(redis) && URL.canParse(redis))) {
    throw new StormError('INVALID_ARGUMENT', 'redis must be a URL such as redis://host:6379.');
  }
  parseSeeds(options.nimbus);
  onProgress?.({ step: 'bundle' });
  const { manifest, jar } = await pack(file, options);
  const name = options.name ?? manifest.name;
  check('submitTopology', 'the name', name, NAME);
  const conf = toConf(manifest, options);
  const topology = toStormTopology(manifest, { command: node, script: LAUNCHER });
  return withNimbus(options, async (nimbus) => {
    const { topologies } = await nimbus.call(api.getClusterInfo, {});
    if (topologies.some((other) => other.name === name)) {
      const message = `Nimbus already has a topology "${name}". Kill it first, or give this one another name.`;
      throw new StormError('TOPOLOGY_EXISTS', message, { value: name });
    }
    const location = await upload(nimbus, jar, onProgress);
    await nimbus.call(api.submitTopology, { name, jar: location, conf, topology });
    if (wait === 0) return toStatus(await nimbus.call(api.getTopologyInfo, { name }));
    onProgress?.({ step: 'start' });
    return untilRunning(nimbus, name, manifest, { ...options, wait });
  });
}

/** Everything that a submission does before it needs a cluster. */
export async function pack(
  file: string | URL,
  options: Omit<SubmitOptions, keyof NimbusOptions>,
): Promise<{ manifest: Manifest; jar: Uint8Array }> {
  const { params = {}, redis, include = [], external = [] } = options;
  const path = realpathSync(topologyPath(file));
  const settings = { params, redis };
  const { code, assets } = await bundle(path, external);
  const stage = new Stage();
  try {
    stage.addBundle(path, code);
    for (const extra of [...assets, ...include]) stage.include(extra);
    const manifest = await describe(stage, settings);
    for (const shell of manifest.shells) stage.includeScripts(shell);
    stage.addLauncher({ ...settings, components: manifest.components });
    return { manifest, jar: stage.zip() };
  } finally {
    stage.remove();
  }
}

function toConf({ workers, timeout }: Manifest, options: SubmitOptions): string {
  const conf = {
    'topology.message.timeout.secs': Math.ceil(timeout / 1000),
    'topology.subprocess.timeout.secs': Math.ceil(timeout / 1000),
    // A tuple is a whole batch, so counting every one costs little.
    'topology.stats.sample.rate': 1,
    // Without ackers, which a cluster may default to, every tuple would be acked at once.
    'topology.acker.executors': null,
    ...options.conf,
    'topology.workers': options.workers ?? options.conf?.['topology.workers'] ?? workers,
    // Spouts limit their open trees themselves, and must be asked for pulses at any time.
    'topology.max.spout.pending': 2 ** 30,
  };
  return JSON.stringify(conf);
}

async function upload(
  nimbus: Nimbus,
  zip: Uint8Array,
  onProgress: SubmitOptions['onProgress'],
): Promise<string> {
  const jar = await nimbus.call(api.beginFileUpload, {});
  const total = zip.length;
  for (let sent = 0; sent < total;) {
    const chunk = Buffer.from(zip.subarray(sent, sent + CHUNK));
    await nimbus.call(api.uploadChunk, { jar, chunk });
    sent += chunk.length;
    onProgress?.({ step: 'upload', sent, total });
  }
  await nimbus.call(api.finishFileUpload, { jar });
  return jar;
}
