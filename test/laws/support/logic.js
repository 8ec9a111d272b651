// What a scenario's spouts and bolts compute, as pure functions. The program and the model share it.
// A value's id spells out its whole path, so it is the same under every placement and timing.

export function hash(text) {
  let bits = 0x811c9dc5;
  for (let i = 0; i < text.length; i++) bits = Math.imul(bits ^ text.charCodeAt(i), 0x01000193);
  return Math.imul(bits ^ (bits >>> 15), 0x2c1b3c6d) >>> 8;
}

/** A number below `range` that depends on the scenario's salt and on `about`. */
export const pick = (scenario, about, range) => hash(`${scenario.salt} ${about}`) % range;

export const STOCK = ['delay', 'bufferTime', 'bufferCount'];
export const BY_HAND = ['hand', 'handSerial', 'handParallel', 'handAckingLate', 'handJoining'];
export const KEYED = ['fields', 'partialKey'];

/** Whether a stage computes, rather than only carrying tuples along. */
export const works = ({ kind }) => kind !== 'injected' && !STOCK.includes(kind);

export const isBatch = ({ kind }) => kind.startsWith('batch');

/** The lower of two draws, so that some keys are hot. */
const keyFor = (scenario, id) =>
  Math.min(pick(scenario, `key ${id}`, scenario.keys), pick(scenario, `${id} key`, scenario.keys));

export function keyOf({ keyForm }, { key }) {
  return { number: key, string: `k${key}`, composite: [key % 2, { key }] }[keyForm];
}

export function rootOf(scenario, spout, index) {
  const id = `${spout.id}:${index}`;
  return { id, root: id, origin: id, from: spout.id, key: keyFor(scenario, id) };
}

export function rootsOf(scenario, spout) {
  return Array.from({ length: spout.count }, (_, index) => rootOf(scenario, spout, index));
}

export const edgeOf = (bolt, value) => bolt.inputs.find(({ from }) => from === value.from);

export const streamOf = (scenario, bolt, value) =>
  bolt.splits && pick(scenario, `stream ${value.id}`, 2) ? 'odd' : 'default';

/** The tasks that a grouping must choose, where they depend on the value alone. */
export function tasksFor(scenario, grouping, value, count) {
  const every = [...Array(count).keys()];
  if (grouping === 'all') return every;
  if (grouping === 'global') return [0];
  if (grouping === 'direct') return [pick(scenario, `task ${value.origin}`, count)];
  if (grouping !== 'custom') return undefined;
  return every.filter((task) => pick(scenario, `task ${task} ${value.origin}`, 3) > 0);
}

/** Names one stage's work on one value. Where several tasks get the value, it tells them apart. */
export function callOf(bolt, stage, value, task) {
  const copied =
    value.id === value.origin && ['all', 'custom'].includes(edgeOf(bolt, value).grouping);
  return `${value.id}${copied ? `@${task}` : ''}/${stage.id}`;
}

export function outputsOf(scenario, bolt, stage, value, call) {
  const count = stage.fans ? pick(scenario, `fan ${call}`, 3) : 1;
  const last = stage === bolt.stages.findLast(works);
  return Array.from({ length: count }, (_, index) => {
    const id = `${call}-${index}`;
    if (!last) return { ...value, id };
    const key = bolt.rekeys ? keyFor(scenario, id) : value.key;
    return { id, root: value.root, origin: id, from: bolt.id, key };
  });
}

export const isPoison = (scenario, stage, call) =>
  stage.poisoned && pick(scenario, `poison ${call}`, 7) === 0;

/** How many of its first attempts a call fails. */
export const passingFaults = (scenario, stage, call) =>
  stage.flaky ? [0, 0, 0, 1, 2][pick(scenario, `flaky ${call}`, 5)] : 0;

/** Whether a call fails by never answering. */
export const hangs = (scenario, stage, call) =>
  stage.hangs && pick(scenario, `hang ${call}`, 2) === 0;
