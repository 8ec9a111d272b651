import fc from 'fast-check';
import { BY_HAND, isBatch, STOCK, works } from './logic.js';
import { model } from './model.js';

export const SYNCHRONOUS = ['execute', 'perTuple', 'stateful', 'batch', 'hand', 'perTask'];
export const WITH_PROMISES = ['executeAsync', 'batchAsync'];
export const KINDS = [
  ...new Set([...SYNCHRONOUS, ...WITH_PROMISES, 'perTupleAsync', ...BY_HAND, ...STOCK, 'injected']),
];
export const FORMS = ['array', 'generator', 'asyncGenerator', 'observable', 'timeline', 'input'];
const GROUPINGS = 'fields shuffle partialKey all global direct localOrShuffle none custom'.split(
  ' ',
);

const CANNOT_FAIL = ['perTask', 'handAckingLate', 'handJoining', ...STOCK];
const CAN_HANG = [...WITH_PROMISES, 'perTupleAsync', 'handParallel', 'injected'];
const MAX_CALLS = 500;

export const without = (list, ...left) => list.filter((item) => !left.includes(item));
const between = (min, max) => fc.integer({ min, max });
const sometimes = (inHowMany) => fc.nat(inHowMany - 1).map((n) => n === inHowMany - 1);
/** Any of `choices`, and one of `favourites` a third of the time. */
const favouring = (favourites, choices) => {
  const among = favourites.filter((each) => choices.includes(each));
  const any = fc.constantFrom(...choices);
  return among.length > 0 ? fc.oneof(any, any, fc.constantFrom(...among)) : any;
};

/**
 * Graphs with their inputs, timings and faults, as plain data. A `chain` can also be written as a
 * pipe. In `realTime` nothing may depend on a short timeout. A `slow` one still has input to read
 * when it is halfway. In a `lethal` one a bad tuple kills its worker, and a bolt has one stage,
 * because a death is blamed on the tuple that entered the bolt.
 */
export function scenarios(options = {}) {
  const { kinds = KINDS, forms = FORMS, groupings = GROUPINGS, slow = false } = options;
  const stage = fc.record({
    kind: favouring(['stateful', 'executeAsync'], kinds),
    wait: between(0, options.realTime ? 2 : 5),
    concurrency: fc.constantFrom(1, 2, 5, Infinity),
    size: between(1, 6),
    fans: sometimes(3),
    flaky: fc.boolean(),
    hangs: sometimes(3),
    poisoned: sometimes(3),
  });
  const input = fc.record({
    back: fc.nat(3),
    grouping: favouring(['fields'], groupings),
    odd: fc.boolean(),
  });
  const bolt = fc.record({
    inputs: fc.array(input, { minLength: 1, maxLength: 2 }),
    tasks: between(1, 4),
    executors: between(1, 4),
    stages: fc.array(stage, { minLength: 1, maxLength: options.lethal ? 1 : 3 }),
    rekeys: fc.boolean(),
    splits: sometimes(5),
  });
  const spout = fc.record({
    form: fc.constantFrom(...forms),
    count: between(slow ? 8 : 0, 24),
    tasks: between(1, 3),
    maxPending: fc.constantFrom(slow ? 8 : 1000, 1, 2, 5),
    gap: between(0, 3),
  });
  return fc
    .record({
      spouts: fc.array(spout, { minLength: 1, maxLength: 2 }),
      bolts: fc.array(bolt, { minLength: 1, maxLength: 4 }),
      salt: fc.nat(9999),
      keys: between(1, 6),
      keyForm: fc.constantFrom('number', 'string', 'composite'),
      backoff: fc.constantFrom(0, 1, options.realTime ? 3 : 20),
      deadLetter: fc.constantFrom(...(options.deadLetter ?? ['sync', 'async'])),
      writesLater: fc.boolean(),
    })
    .map((drawn) => shape(drawn, options))
    .filter((scenario) => model(scenario, { limit: MAX_CALLS }) !== undefined);
}

/** Turns free draws into a valid program, keeping as much of them as it can. */
function shape(drawn, options) {
  const { chain = false, realTime = false, from = 'failure', checkpointed = false } = options;
  // `bufferCount` holds tuples until more come, which a full spout or a timeout would prevent.
  const buffers = drawn.bolts.some(({ stages }) => stages.some((s) => s.kind === 'bufferCount'));
  const timeout = buffers ? Infinity : realTime ? 60_000 : 40;
  const spouts = drawn.spouts.map((spout, index) => ({
    ...spout,
    id: `s${index}`,
    tasks: chain || spout.form === 'input' ? 1 : spout.tasks,
    maxPending: buffers ? 1000 : spout.maxPending,
  }));
  const components = [...spouts];
  for (const [index, bolt] of drawn.bolts.entries()) {
    const id = `b${index}`;
    const edges = chain
      ? (index === 0 ? spouts : components.slice(-1)).map((source) => [source, bolt.inputs[0]])
      : bolt.inputs.map((input) => [components.at(-1 - (input.back % components.length)), input]);
    const inputs = [...new Map(edges)].map(([source, { grouping, odd }]) => ({
      from: source.id,
      stream: source.splits && odd ? 'odd' : 'default',
      grouping,
    }));
    components.push({
      ...bolt,
      id,
      inputs,
      executors: Math.min(bolt.executors, bolt.tasks),
      splits: bolt.splits && !chain,
      stages: shapeStages(id, bolt.stages, { ...options, timeout }),
    });
  }
  const replay = from === 'root' ? { retries: 1000, backoff: 0 } : { retries: 2 };
  const bolts = components.slice(spouts.length);
  const { lethal = false } = options;
  return { ...drawn, ...replay, from, timeout, checkpointed, lethal, spouts, bolts };
}

function shapeStages(bolt, drawn, options) {
  const { faults = true, poison = false, lateFailures = true, from, timeout } = options;
  // The stock operators and hand-written bolts since the last library stage.
  let gap = [];
  const stages = drawn.map((stage, index) => {
    // One hand-written bolt straight after another is retried from the first, so at least once.
    const second = BY_HAND.includes(stage.kind) && gap.some((kind) => BY_HAND.includes(kind));
    const misplaced = stage.kind === 'injected' && index > 0;
    // Keyed state refuses the outputs of a batch, which belong to no key.
    const keyless = stage.kind === 'stateful' && drawn.slice(0, index).some(isBatch);
    const kind = second || misplaced || keyless ? 'execute' : stage.kind;
    gap = [...BY_HAND, ...STOCK].includes(kind) ? [...gap, kind] : [];
    // It may fail a tuple after later ones, or the end of input, have been delivered.
    const failsLate = BY_HAND.includes(kind) && (kind !== 'hand' || gap.length > 1);
    const fails =
      !CANNOT_FAIL.includes(kind) &&
      (lateFailures || !failsLate) &&
      !(kind === 'injected' && from === 'root');
    const flaky = faults && fails && stage.flaky;
    const poisoned = poison && fails && stage.poisoned && kind !== 'injected';
    const failing = flaky || poisoned;
    return {
      ...stage,
      id: `${bolt}.${index}`,
      kind,
      fans: stage.fans && kind !== 'stateful',
      flaky,
      poisoned,
      hangs: stage.hangs && failing && CAN_HANG.includes(kind) && timeout < 1000,
      failsLate: failsLate && failing,
    };
  });
  if (stages.some(works)) return stages;
  const id = `${bolt}.${stages.length}`;
  return [...stages, { id, kind: 'execute', wait: 0, concurrency: 1 }];
}
