import { setTimeout as sleep } from 'node:timers/promises';
import { check, checkOptions, COUNT, TEXT, type Rule, type Rules } from '../errors/check.ts';
import { isPlainObject } from '../errors/show.ts';
import { StormError } from '../errors/storm-error.ts';
import * as api from './nimbus/api.ts';
import {
  MILLISECONDS,
  NIMBUS_RULES,
  withNimbus,
  type Nimbus,
  type NimbusOptions,
} from './nimbus/client.ts';
import { toStatus, type TopologyStatus } from './status.ts';

export interface TopologySummary {
  readonly id: string;
  readonly name: string;
  /** `ACTIVE`, `INACTIVE`, `REBALANCING` or `KILLED`. */
  readonly status: string;
  readonly workers: number;
  /** Storm's own ackers count among these and the tasks. */
  readonly executors: number;
  readonly tasks: number;
  readonly uptimeSeconds: number;
}

export interface KillOptions extends NimbusOptions {
  /** Milliseconds for open trees to finish after the spouts stop. Default 30,000. */
  readonly drain?: number;
}

export interface RebalanceOptions extends KillOptions {
  readonly workers?: number;
  /** New executor counts by component, up to its number of tasks. */
  readonly executors?: Readonly<Record<string, number>>;
}

const DRAIN = 30_000;
export const POLL = 250;

const COUNTS: Rule = [
  'an object of positive integers',
  (counts) => isPlainObject(counts) && Object.values(counts).every(COUNT[1]),
];
const KILL_RULES: Rules<KillOptions> = { ...NIMBUS_RULES, drain: MILLISECONDS };

async function onTopology<Options extends NimbusOptions, T>(
  caller: string,
  [name, options]: [string, Options],
  rules: Rules<Options>,
  work: (nimbus: Nimbus) => Promise<T>,
): Promise<T> {
  check(caller, 'the name', name, TEXT);
  checkOptions(caller, options, rules);
  return withNimbus(options, work);
}

export async function listTopologies(options: NimbusOptions): Promise<readonly TopologySummary[]> {
  checkOptions('listTopologies', options, NIMBUS_RULES);
  const { topologies } = await withNimbus(options, (nimbus) => nimbus.call(api.getClusterInfo, {}));
  return topologies;
}

export function topologyStatus(name: string, options: NimbusOptions): Promise<TopologyStatus> {
  return onTopology('topologyStatus', [name, options], NIMBUS_RULES, async (nimbus) =>
    toStatus(await nimbus.call(api.getTopologyInfo, { name })),
  );
}

/** Has the spouts read again. */
export function activateTopology(name: string, options: NimbusOptions): Promise<void> {
  return onTopology('activateTopology', [name, options], NIMBUS_RULES, (nimbus) =>
    nimbus.call(api.activate, { name }).then(() => undefined),
  );
}

/** Stops the spouts. What they have emitted is still processed. */
export function deactivateTopology(name: string, options: NimbusOptions): Promise<void> {
  return onTopology('deactivateTopology', [name, options], NIMBUS_RULES, (nimbus) =>
    nimbus.call(api.deactivate, { name }).then(() => undefined),
  );
}

/** Resolves once Nimbus has taken the order. It moves the executors after `drain`. */
export function rebalanceTopology(name: string, options: RebalanceOptions): Promise<void> {
  const rules = { ...KILL_RULES, workers: COUNT, executors: COUNTS };
  return onTopology('rebalanceTopology', [name, options], rules, async (nimbus) => {
    const { drain = DRAIN, workers } = options;
    const executors = Object.entries(options.executors ?? {});
    if (workers === undefined && executors.length === 0) {
      throw new StormError(
        'INVALID_ARGUMENT',
        'a rebalance needs a new number of workers or executors.',
      );
    }
    const { components } = toStatus(await nimbus.call(api.getTopologyInfo, { name }));
    // Nimbus would quietly run fewer executors than it was asked for.
    for (const [id, count] of executors) {
      const tasks = components.find((component) => component.id === id)?.tasks;
      if (tasks === undefined || count <= tasks) continue;
      const message = `${count} executors need as many tasks, but it has ${tasks}. Tasks are fixed when a topology is submitted.`;
      throw new StormError('INVALID_ARGUMENT', message, { component: id, value: count });
    }
    const waitSeconds = Math.ceil(drain / 1000);
    await nimbus.call(api.rebalance, { name, options: { waitSeconds, workers, executors } });
  });
}

/** Resolves once the topology is gone and its name is free. Its state stays in Redis. */
export function killTopology(name: string, options: KillOptions): Promise<void> {
  return onTopology('killTopology', [name, options], KILL_RULES, (nimbus) =>
    kill(nimbus, name, options),
  );
}

export async function kill(nimbus: Nimbus, name: string, options: KillOptions): Promise<void> {
  const { drain = DRAIN, timeout = 30_000 } = options;
  await nimbus.call(api.killTopology, { name, options: { waitSeconds: Math.ceil(drain / 1000) } });
  for (const deadline = Date.now() + drain + timeout; Date.now() < deadline; await sleep(POLL)) {
    const { topologies } = await nimbus.call(api.getClusterInfo, {});
    if (!topologies.some((topology) => topology.name === name)) return;
  }
  throw new StormError('NIMBUS_TIMEOUT', `Nimbus has killed "${name}", but still lists it.`);
}
