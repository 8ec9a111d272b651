import { StormError } from '../../errors/storm-error.ts';
import { downstreamOf, type BoltComponent, type Component, type Graph } from '../../graph/graph.ts';
import { findComponent } from '../../graph/plan.ts';
import { BoltTask } from '../../runtime/bolt-task.ts';
import type { TaskReport } from '../../runtime/running-task.ts';
import { Worker } from '../../runtime/worker.ts';
import { isSource } from '../../spout/source.ts';
import { acknowledges } from '../../spout/spout.ts';
import { backoffAfter, toPolicy } from '../../tuple/policy.ts';
import type { ComponentManifest, Manifest } from '../manifest.ts';
import { withLanes } from './lanes.ts';

/** The least and the most milliseconds of Storm's own timeout. */
const [SHORTEST, LONGEST] = [30_000, 3_600_000];

/** Describes a topology for Nimbus, and refuses what cannot run on Storm. */
export function inspect(graph: Graph, hasRedis: boolean): Omit<Manifest, 'shells'> {
  const batching: string[] = [];
  const described = graph.components.map((component): Omit<ComponentManifest, 'lane'> => {
    const { id, executors, tasks } = component;
    refuseOptions(graph, component);
    if (component.kind !== 'bolt') {
      return {
        id,
        executors,
        tasks,
        inputs: [],
        keeps: false,
        stores: false,
        eventTime: false,
        ordered: true,
      };
    }
    const inputs = component.inputs.map(({ from }) => from);
    const report = probe(graph, component);
    // It is checked when it starts. Until then, it may need anything.
    if (!report)
      return {
        id,
        executors,
        tasks,
        inputs,
        keeps: true,
        stores: hasRedis,
        eventTime: hasRedis,
        ordered: false,
      };
    checkState(report, hasRedis);
    const { keepsakes, traits, holders } = report;
    const stores = keepsakes.some(({ volatile }) => !volatile);
    if (traits.includes('batch')) batching.push(id);
    return {
      id,
      executors,
      tasks,
      inputs,
      keeps: keepsakes.length > 0,
      stores,
      eventTime: traits.includes('eventTime'),
      ordered: holders <= 1,
    };
  });
  const components = withLanes(graph, described);
  for (const id of batching) {
    const [state] = exposedState(graph, components, id).values();
    if (state !== undefined) throw noIdentity(id, 'an output of batch comes from', state);
  }
  const storing = new Set(components.filter(({ stores }) => stores).map(({ id }) => id));
  for (const spout of graph.components.filter((component) => component.kind === 'spout')) {
    const { id, source, config } = spout;
    if (typeof source === 'function' || Array.isArray(source) || isSource(source)) continue;
    if (config.volatile || acknowledges(source, config)) continue;
    if (downstreamOf(graph, [id]).some((bolt) => storing.has(bolt.id))) throw cannotRewind(id);
  }
  return {
    name: graph.name,
    workers: graph.config.workers ?? 1,
    timeout: treeTimeout(graph),
    components,
  };
}

/** Refuses state that a worker's death would lose, unless that is accepted. */
export function checkState({ component, keepsakes, traits }: TaskReport, hasRedis: boolean): void {
  const kept = keepsakes.find(({ volatile, opaque }) => !volatile && (opaque || !hasRedis));
  if (kept) {
    const remedy = kept.opaque ? 'Use stateful() or a window' : 'Give the redis option';
    const message = `what ${kept.name} holds would be lost whenever Storm restarts or moves a worker. ${remedy}, or accept that with { volatile: true }.`;
    throw new StormError('VOLATILE_STATE', message, { component });
  }
  if (traits.includes('eventTime') && !hasRedis) {
    throw unsupported(
      component,
      "event time needs the redis option, since Storm's acks cannot say what times a tuple had.",
    );
  }
}

/**
 * For each bolt that reads `id`, the stored state at or behind it that could take an output of
 * several inputs twice. A bolt that stores its own state stores such outputs too, and numbers them.
 */
export function exposedState(
  graph: Graph,
  components: readonly ComponentManifest[],
  id: string,
): Map<string, string> {
  const exposed = new Map<string, string>();
  const accepts = (component: string): boolean =>
    findComponent(graph.components, component).config.volatile === true;
  const stores = (component: string): boolean => findComponent(components, component).stores;
  if (stores(id) || accepts(id)) return exposed;
  for (const { to } of graph.edges.filter(({ from }) => from === id)) {
    const reached = [to, ...downstreamOf(graph, [to]).map((bolt) => bolt.id)];
    const state = reached.find((bolt) => stores(bolt) && !accepts(bolt));
    if (state !== undefined) exposed.set(to, state);
  }
  return exposed;
}

export function noIdentity(component: string, output: string, state: string): StormError {
  return unsupported(
    component,
    `${output} several inputs, which a replay on Storm would group differently, so the state of "${state}" could take it twice. Emit for each input alone, as execute() does, or accept that by marking this bolt { volatile: true }.`,
  );
}

export function cannotRewind(component: string): StormError {
  const message =
    'its source cannot rewind, so after a restart the state in Redis would take its values twice or miss some. Use an array or a connector; or, if the source only ever gives new values, mark the spout { volatile: true }.';
  return new StormError('CANNOT_REWIND', message, { component });
}

function refuseOptions(graph: Graph, { id, kind, config }: Component): void {
  if (kind === 'input') {
    throw unsupported(
      id,
      'an input spout is fed by the app that runs the topology, and on Storm there is none. Use topology.spout() with a connector.',
    );
  }
  if (kind === 'bolt') return;
  if (config.from === 'root') {
    throw unsupported(
      id,
      "from: 'root' cannot run on Storm, where a bolt retries a failed tuple itself. Leave it out.",
    );
  }
  if (config.onFail && downstreamOf(graph, [id]).some((bolt) => bolt.config.deadLetter)) {
    throw unsupported(
      id,
      'onFail cannot run on Storm, whose acks do not say that a tuple was dead-lettered. Do that work in deadLetter.',
    );
  }
}

function unsupported(component: string, message: string): StormError {
  return new StormError('NOT_ON_STORM', message, { component });
}

/**
 * Builds one task to see what it keeps. `prepare` is for the supervisors and does not run here, so
 * a bolt that needs its result in order to be built gives no report.
 */
function probe(graph: Graph, component: BoltComponent): TaskReport | undefined {
  const nothing = (): undefined => undefined;
  const worker = new Worker({
    graph,
    peer: 0,
    logger: console,
    debug: false,
    // So that its stages register, and can be counted.
    checkpointed: true,
    sources: new Map(),
    deadLetter: nothing,
    listener: nothing,
    finished: nothing,
    failed: nothing,
  });
  const task = new BoltTask(worker, component, 0, worker.outputs.get(component.id)!);
  try {
    task.build();
    return task.report();
  } catch (error) {
    if (!component.config.prepare) throw error;
    return undefined;
  } finally {
    worker.flow.lifetime.unsubscribe();
  }
}

/** Storm must not replay a tuple that a bolt is still retrying, or it would never be given up. */
function treeTimeout({ components }: Graph): number {
  const budgets = components.map(({ config }) => {
    const policy = toPolicy(config);
    let budget = policy.timeout;
    for (let failures = 1; failures <= policy.retries && budget < LONGEST; failures++) {
      budget += backoffAfter(failures, policy) + policy.timeout;
    }
    return budget;
  });
  return Math.min(LONGEST, SHORTEST + Math.max(...budgets));
}
