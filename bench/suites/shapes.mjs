// Inputs that word count says nothing about, each as a pipe, as a topology on one thread and as the
// plain RxJS that it replaces, at two sizes. A rate that falls with the size is a cost that grows
// faster than the work. docs/benchmarks.md says why RxJS stays ahead in some.
import { produce } from 'immer';
import {
  bufferCount,
  concatMap,
  defer,
  from,
  groupBy,
  map,
  mergeMap,
  pipe,
  retry,
  scan,
} from 'rxjs';
import {
  ack,
  batch,
  execute,
  fieldsGrouping,
  perKey,
  replay,
  shuffleGrouping,
  spout,
  stateful,
  Topology,
} from 'rxstorm';

const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));
const numbers = (count) => times(count, (n) => n);
const orders = (count) =>
  times(count, (n) => ({ region: n % 7, user: `user-${(n * 31) % 1009}`, cost: n % 5 }));

/** `mergeMap` slows to a crawl behind a long queue, so it gets the bound that a spout has. */
const inThousands = (operator) =>
  pipe(
    bufferCount(1000),
    concatMap((some) => from(some).pipe(operator)),
  );
const eachKey = (key, ...operators) =>
  pipe(
    groupBy(key),
    mergeMap((group) => group.pipe(...operators)),
  );

/** A running count by key. `key` is ours, and `groupKey` is what `groupBy` needs in its place. */
function counting(title, size, values, key, groupKey = key, options = {}) {
  const counter = stateful({ initial: 0, update: (count) => count + 1, ...options });
  return {
    title,
    size,
    values,
    bolts: [{ grouping: ['fieldsGrouping', key], tasks: 12, bolt: counter }],
    rxjs: eachKey(
      groupKey,
      scan((count) => count + 1, 0),
    ),
  };
}

const later = async (n) => n;
const laterInArray = async (n) => [n];
const addOrder = (total, order) => {
  total.count++;
  total.cost += order.cost;
};

/** Fails one attempt in five. */
function flaky() {
  const error = new Error('try again');
  let attempts = 0;
  return async (n) => {
    if (++attempts % 5 === 0) throw error;
    return [n];
  };
}

const SHAPES = {
  objects: counting(
    'object values, keyed by a field',
    200_000,
    orders,
    'user',
    (order) => order.user,
  ),
  'composite-keys': counting('keys of two fields', 100_000, orders, ['region', 'user'], (order) =>
    JSON.stringify([order.region, order.user]),
  ),
  'long-keys': counting(
    'non-ASCII keys of 200 characters, parsed afresh for each value',
    20_000,
    (count) =>
      times(count, (n) => JSON.parse(`"${'שלום עולם 你好世界 '.repeat(12)}${(n * 31) % 1009}"`)),
    (text) => text,
  ),
  'distinct-keys': {
    ...counting(
      'up to a million distinct keys',
      100_000,
      (count) => times(count, (n) => `key-${n}`),
      (text) => text,
    ),
    // `groupBy` takes quadratic time in the number of keys, so this keeps a Map by hand.
    rxjs: (keys) =>
      defer(() => {
        const counts = new Map();
        return keys.pipe(map((key) => counts.set(key, (counts.get(key) ?? 0) + 1).get(key)));
      }),
  },
  ttl: counting(
    'state with a ttl, against state without',
    200_000,
    orders,
    'user',
    (order) => order.user,
    { ttl: 600_000 },
  ),
  'hot-key': {
    title: 'one key, in order, through an asynchronous bolt',
    size: 50_000,
    values: numbers,
    bolts: [
      {
        grouping: ['fieldsGrouping', () => 'hot'],
        tasks: 12,
        bolt: execute(laterInArray, { concurrency: 64 }),
      },
    ],
    rxjs: inThousands(eachKey(() => 'hot', concatMap(later))),
  },
  'fan-out': {
    title: 'trees of up to 100,000 tuples, through an asynchronous bolt',
    size: 10_000,
    values: (count) => times(4, () => count),
    bolts: [
      { bolt: execute((count) => numbers(count)) },
      { grouping: ['shuffleGrouping'], tasks: 8, bolt: execute(laterInArray, { concurrency: 8 }) },
    ],
    rxjs: pipe(concatMap(numbers), inThousands(mergeMap(later, 64))),
  },
  chain: {
    title: '50 bolts in a row',
    size: 10_000,
    values: numbers,
    bolts: times(50, () => ({ bolt: execute((n) => [n + 1]) })),
    rxjs: pipe(...times(50, () => map((n) => n + 1))),
  },
  tasks: {
    title: '1,000 tasks of an asynchronous bolt',
    size: 50_000,
    values: numbers,
    bolts: [{ grouping: ['shuffleGrouping'], tasks: 1000, bolt: execute(laterInArray) }],
    rxjs: inThousands(mergeMap(later, 1000)),
  },
  failures: {
    title: 'one attempt in five fails, and is retried with no backoff',
    size: 20_000,
    values: numbers,
    bolts: [{ bolt: execute(flaky(), { concurrency: 64 }) }],
    rxjs: ((attempt) =>
      inThousands(
        mergeMap(
          (n) =>
            defer(() => attempt(n)).pipe(
              retry(100),
              map(([each]) => each),
            ),
          64,
        ),
      ))(flaky()),
  },
  immer: {
    title: 'object state, updated through an immer draft',
    size: 30_000,
    values: orders,
    bolts: [
      {
        grouping: ['fieldsGrouping', 'user'],
        tasks: 12,
        bolt: stateful({
          initial: { count: 0, cost: 0 },
          update: addOrder,
          emit: (total) => total.cost,
        }),
      },
    ],
    rxjs: eachKey(
      (order) => order.user,
      scan(produce(addOrder), { count: 0, cost: 0 }),
      map((total) => total.cost),
    ),
  },
  batches: {
    title: 'asynchronous writes of 500 values',
    size: 200_000,
    values: numbers,
    bolts: [{ bolt: batch({ size: 500 }, async (rows) => [rows.length]) }],
    rxjs: pipe(
      bufferCount(500),
      concatMap(async (rows) => rows.length),
    ),
  },
  'hand-written': {
    title: 'a bolt that anchors and acks by hand',
    size: 100_000,
    values: numbers,
    bolts: [
      {
        bolt: mergeMap((tuple) => {
          const children = [tuple.emit(tuple.value), tuple.emit(1)];
          tuple.ack();
          return children;
        }),
      },
    ],
    rxjs: mergeMap((n) => [n, 1]),
  },
  'per-key': {
    title: 'stock operators for each key; the pipe has plain values',
    size: 200_000,
    values: orders,
    plain: true,
    bolts: [
      {
        grouping: ['fieldsGrouping', 'user'],
        tasks: 12,
        bolt: perKey(scan((sum, order) => sum + order.cost, 0)),
      },
    ],
    rxjs: eachKey(
      (order) => order.user,
      scan((sum, order) => sum + order.cost, 0),
    ),
  },
  'distinct-per-key': {
    title: 'stock operators for each of many keys; the pipe has plain values',
    size: 5000,
    values: numbers,
    plain: true,
    bolts: [
      {
        grouping: ['fieldsGrouping', (n) => n],
        tasks: 12,
        bolt: perKey(scan((count) => count + 1, 0)),
      },
    ],
    rxjs: eachKey(
      (n) => n,
      scan((count) => count + 1, 0),
    ),
  },
};

const REPLAY = { retries: 100, backoff: 0 };

const RUNNERS = {
  RxJS: ({ rxjs }, values, add) => from(values).pipe(rxjs).forEach(add),

  pipe({ bolts, plain }, values, add) {
    const stages = bolts.map(({ grouping: [name, ...key] = [], tasks, bolt }) =>
      name ? { fieldsGrouping, shuffleGrouping }[name](...key, tasks, bolt) : bolt,
    );
    const output = plain
      ? from(values).pipe(...stages)
      : spout(values).pipe(replay(REPLAY), ...stages, ack());
    return output.forEach(add);
  },

  topology({ bolts }, values, add) {
    const topology = new Topology('shape', REPLAY);
    let handle = topology.spout('values', values);
    for (const [
      index,
      { grouping: [name, ...key] = ['shuffleGrouping'], tasks, bolt },
    ] of bolts.entries()) {
      handle = topology.bolt(`bolt-${index}`, handle[name](...key), bolt, { tasks });
    }
    return topology.run({ onOutput: ({ value }) => void add(value) }).done;
  },
};

/**
 * The small input runs ten times, so that both sizes do the same work and the compiler's warm-up
 * cannot hide a cost that grows. All programs must agree on a first run's sum, and on the outputs.
 */
const program = (shape, run, scale) => async (bench) => {
  const size = bench.size(shape.size);
  let [sum, outputs] = [0, 0];
  await run(shape, shape.values(size), (n) => (sum += n));
  const inputs = times(10 / scale, () => shape.values(size * scale));
  return bench.time(size * 10, async () => {
    for (const values of inputs) await run(shape, values, () => outputs++);
    return { sum, outputs };
  });
};

function race(shape) {
  const programs = Object.entries(RUNNERS).flatMap(([name, run]) =>
    [1, 10].map((scale) => [`${name} ${scale}×`, program(shape, run, scale)]),
  );
  const targets = ['pipe', 'topology'].flatMap((name) => [
    { program: `${name} 10×`, against: `${name} 1×`, atLeast: 0.5 },
    { program: `${name} 10×`, against: 'RxJS 10×' },
  ]);
  return { title: shape.title, unit: 'values', programs: Object.fromEntries(programs), targets };
}

export default {
  races: Object.fromEntries(Object.entries(SHAPES).map(([name, shape]) => [name, race(shape)])),
};
