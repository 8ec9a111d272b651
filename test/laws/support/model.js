import * as logic from './logic.js';

/**
 * What a scenario must come to, worked out one value at a time with no tasks, timers or retries.
 * `lost` names calls to treat as poison. It gives up, with `undefined`, past `limit` calls.
 */
export function model(scenario, { lost = new Set(), limit = Infinity } = {}) {
  const calls = new Map();
  const dead = [];
  const outputs = [];
  const emit = (from, value, shared) => {
    const stream = logic.streamOf(scenario, from, value);
    const readers = scenario.bolts.filter((bolt) => logic.edgeOf(bolt, value)?.stream === stream);
    if (readers.length === 0 && from.stages) outputs.push(value);
    for (const bolt of readers) {
      const tasks = logic.tasksFor(scenario, logic.edgeOf(bolt, value).grouping, value, bolt.tasks);
      for (const task of tasks ?? [undefined]) enter(bolt, 0, value, task, shared);
    }
  };
  // `shared`: the value is anchored to other trees too, as the outputs of a batch are.
  const enter = (bolt, index, value, task, shared) => {
    const stage = bolt.stages[index];
    if (calls.size > limit) return;
    if (!stage) return emit(bolt, value, shared);
    if (!logic.works(stage)) return enter(bolt, index + 1, value, task, shared);
    const call = logic.callOf(bolt, stage, value, task);
    const facts = { call, bolt, stage, value, task, shared };
    if (lost.has(call) || logic.isPoison(scenario, stage, call)) return void dead.push(facts);
    calls.set(call, facts);
    for (const output of logic.outputsOf(scenario, bolt, stage, value, call)) {
      enter(bolt, index + 1, output, task, shared || /batch|Joining/.test(stage.kind));
    }
  };
  const roots = scenario.spouts.flatMap((spout) => {
    const values = logic.rootsOf(scenario, spout);
    for (const value of values) emit(spout, value, false);
    return values.map(({ id }) => id);
  });
  return calls.size > limit ? undefined : { roots, calls, dead, outputs };
}
