import { check } from '../errors/check.ts';
import { StormError } from '../errors/storm-error.ts';
import { downstreamOf, type Graph } from '../graph/graph.ts';
import { SPOUT_SOURCE } from '../spout/readers.ts';
import { volatileStateError } from '../spout/spout.ts';
import type { RunOptions } from './run.ts';
import type { TaskReport } from './running-task.ts';

/** Refuses options that do not fit the graph. */
export function checkRun({ components }: Graph, { inputs = {}, store }: RunOptions): void {
  const ids = components.filter(({ kind }) => kind === 'input').map(({ id }) => id);
  for (const id of Object.keys(inputs)) {
    if (ids.includes(id)) continue;
    const message = `inputs names "${id}", which is no input spout. ${ids.length > 0 ? `The inputs are ${ids.join(', ')}.` : 'Add it with topology.input().'}`;
    throw new StormError('UNKNOWN_COMPONENT', message, { value: id });
  }
  for (const id of ids) {
    if (!Object.hasOwn(inputs, id)) {
      const message = `this input spout has no source. Start the run with { inputs: { ${JSON.stringify(id)}: values$ } }.`;
      throw new StormError('MISSING_INPUT', message, { component: id });
    }
    check(id, 'the input', inputs[id], SPOUT_SOURCE);
  }
  const fromRoot =
    store && components.find(({ kind, config }) => kind !== 'bolt' && config.from === 'root');
  if (fromRoot) {
    const message =
      "from: 'root' applies values more than once, which checkpoints promise not to do. Leave it out.";
    throw new StormError('INVALID_ARGUMENT', message, { component: fromRoot.id });
  }
}

/** Refuses a run in which a source would be acked, or moved on, ahead of the state that it fed. */
export function checkDurability(
  graph: Graph,
  reports: readonly TaskReport[],
  checkpointed: boolean,
): void {
  const atRisk = new Map<string, string>();
  for (const { component, keepsakes } of reports) {
    const kept = keepsakes.find(({ volatile, opaque }) => !volatile && (opaque || !checkpointed));
    if (kept) atRisk.set(component, kept.name);
  }
  if (checkpointed) {
    for (const [component, name] of atRisk) {
      const message = `a checkpoint cannot save what ${name} holds. Use stateful() or a window, or accept its loss in a crash with { volatile: true }.`;
      throw new StormError('VOLATILE_STATE', message, { component });
    }
  }
  const acking = new Set(
    reports.filter((report) => report.acknowledges).map(({ component }) => component),
  );
  for (const spout of graph.components.filter(
    ({ id, config }) => acking.has(id) && !config.volatile,
  )) {
    const holder = downstreamOf(graph, [spout.id]).find(({ id }) => atRisk.has(id));
    if (holder) throw volatileStateError(spout.id, `"${holder.id}"`);
  }
}
