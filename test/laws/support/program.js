import * as rx from 'rxjs';
import * as storm from 'rxstorm';
import { timeline } from 'rxstorm/testing';
import { Journal } from './journal.js';
import * as logic from './logic.js';
import { stageOperator } from './stages.js';

/** Each worker thread builds the scenario's graph from this. */
export default ({ scenario, memory }) => topologyOf(scenario, new Journal(memory));

export function topologyOf(scenario, journal) {
  const topology = new storm.Topology('laws', replayOptions(scenario, journal));
  const handles = new Map();
  const hooks = {
    prepare: ({ taskId }) => journal.log('open', { what: `task ${taskId}` }),
    cleanup: ({ taskId }) => journal.log('close', { what: `task ${taskId}` }),
  };
  for (const spout of scenario.spouts) {
    const { id, form, tasks } = spout;
    const options = { ...spoutOptions(scenario, journal, spout), ...hooks };
    const source = ['array', 'timeline'].includes(form)
      ? sourceOf(scenario, journal, spout)
      : ({ taskIndex }) => sourceOf(scenario, journal, spout, taskIndex);
    const handle =
      form === 'input'
        ? topology.input(id, options)
        : topology.spout(id, source, { ...options, executors: tasks });
    handles.set(id, handle);
  }
  for (const bolt of scenario.bolts) {
    const { id, tasks, executors } = bolt;
    const inputs = bolt.inputs.map(({ from, stream, grouping }) =>
      handles
        .get(from)
        .stream(stream)
        [`${grouping}Grouping`](...groupingArguments(scenario, grouping)),
    );
    const pipeline = pipelineOf(scenario, journal, bolt);
    handles.set(id, topology.bolt(id, inputs, pipeline, { tasks, executors, ...hooks }));
  }
  return topology;
}

/** The sources of the topology's input spouts. */
export function inputsOf(scenario, journal) {
  const inputs = scenario.spouts.filter(({ form }) => form === 'input');
  return Object.fromEntries(inputs.map((spout) => [spout.id, sourceOf(scenario, journal, spout)]));
}

/** The same program as one `pipe()`, for a scenario that is a chain. */
export function pipeOf(scenario, journal) {
  const spouts = scenario.spouts.map((spout) =>
    storm.spout(sourceOf(scenario, journal, spout), spoutOptions(scenario, journal, spout)),
  );
  const bolts = scenario.bolts.map((bolt) => {
    const { grouping } = bolt.inputs[0];
    const pipeline = pipelineOf(scenario, journal, bolt);
    const args = groupingArguments(scenario, grouping);
    return Reflect.get(storm, `${grouping}Grouping`)(...args, bolt.tasks, pipeline);
  });
  const source = spouts.length > 1 ? rx.merge(...spouts) : spouts[0];
  return source.pipe(storm.replay(replayOptions(scenario, journal)), ...bolts, storm.ack());
}

function pipelineOf(scenario, journal, bolt) {
  const split = storm.execute((value) => [
    storm.toStream(logic.streamOf(scenario, bolt, value), value),
  ]);
  return (source, { taskIndex }) =>
    source.pipe(
      ...bolt.stages.map((stage) => stageOperator(scenario, journal, bolt, stage, taskIndex)),
      bolt.splits ? split : rx.identity,
    );
}

function groupingArguments(scenario, grouping) {
  const tasks = (value, count) => logic.tasksFor(scenario, grouping, value, count);
  if (logic.KEYED.includes(grouping)) return [(value) => logic.keyOf(scenario, value)];
  if (grouping === 'direct') return [(value, count) => tasks(value, count)[0]];
  return grouping === 'custom' ? [(value, { count }) => tasks(value, count)] : [];
}

function replayOptions({ retries, backoff, timeout, from, deadLetter }, journal) {
  const log = ({ values, input, bolt, attempts, error }) =>
    journal.log('dead', {
      roots: values.map((root) => root?.id),
      root: input.root,
      input: input.id,
      bolt,
      attempts,
      code: error.code,
    });
  const takers = { sync: log, async: (letter) => later(() => log(letter)), none: undefined };
  return { retries, backoff, timeout, from, deadLetter: takers[deadLetter] };
}

/** Runs `work` in a later turn. It sets no timer, so none can be left over. */
export async function later(work) {
  for (let turn = 0; turn < 8; turn++) await Promise.resolve();
  work();
}

function spoutOptions({ checkpointed }, journal, { maxPending }) {
  return {
    maxPending,
    volatile: !checkpointed,
    onAck: ({ id }) => journal.log('ack', { root: id }),
    onFail: ({ id }) => journal.log('nack', { root: id }),
  };
}

/** Task `task`'s share of a spout's values. Arrays and timelines hold all, and are divided for us. */
function sourceOf(scenario, journal, spout, task = 0) {
  const { id, form, tasks, gap } = spout;
  const all = logic.rootsOf(scenario, spout);
  const share = all.filter((_, index) => index % tasks === task);
  const read = (value) => {
    journal.log('read', { root: value.id });
    return value;
  };
  function* generate() {
    journal.log('open', { what: `iterator ${id} ${task}` });
    try {
      for (const value of share) yield read(value);
    } finally {
      journal.log('close', { what: `iterator ${id} ${task}` });
    }
  }
  async function* generateAsync() {
    yield* generate();
  }
  async function* generateAndWait() {
    for (const value of share) yield watched({ ...value });
    await new Promise(() => {});
  }
  const watched = (value) => {
    journal.watch(value);
    return value;
  };
  const get = (items, name) => (/^\d+$/.test(String(name)) ? read(items[name]) : items[name]);
  if (form === 'array') return new Proxy(all, { get });
  if (form === 'timeline') return timeline(all.map((value, index) => [index * gap, value]));
  if (form === 'unending') return generateAndWait();
  if (form === 'generator') return { [Symbol.iterator]: generate };
  if (form === 'asyncGenerator') return { [Symbol.asyncIterator]: generateAsync };
  return rx.from(share).pipe(rx.concatMap((value) => rx.of(value).pipe(rx.delay(gap))));
}
