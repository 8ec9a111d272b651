import { filter, firstValueFrom, lastValueFrom, map, Subject, take, toArray } from 'rxjs';
import { TestScheduler } from 'rxjs/testing';
import { ack, batch, execute, isTick, stateful, Topology, toStream } from 'rxstorm';
import { describe, expect, it, vi } from 'vitest';

const pass = execute((value) => [value]);
const count = (options = {}) => stateful({ initial: 0, update: (n) => n + 1, ...options });
const all = (run, stream) => lastValueFrom(run.output(stream).pipe(toArray()));
const sorted = (values) => values.toSorted((a, b) => a - b);
const quiet = () => ({ debug: vi.fn(), info: vi.fn(), warn: vi.fn(), error: vi.fn() });
const virtually = (work) => new TestScheduler((a, b) => expect(a).toEqual(b)).run(work);

function* naturals() {
  for (let n = 0; ; n++) yield n;
}

describe('wiring', () => {
  it('feeds several bolts from one output, and one bolt from several inputs', async () => {
    const topology = new Topology('diamond');
    const numbers = topology.spout('numbers', [1, 2]);
    const tens = topology.bolt(
      'tens',
      numbers.shuffleGrouping(),
      execute((n) => [n * 10]),
      { tasks: 2 },
    );
    const hundreds = topology.bolt(
      'hundreds',
      numbers.allGrouping(),
      execute(async (n) => [n * 100]),
      { tasks: 2 },
    );
    const both = topology.bolt('both', [tens.globalGrouping(), hundreds.noneGrouping()], pass);
    expect(sorted(await all(topology.run(), both))).toEqual([10, 20, 100, 100, 200, 200]);
  });

  it('keeps named streams apart, and gives onOutput those that no bolt reads', async () => {
    const topology = new Topology('streams');
    const sort = execute((n) => [
      n < 0 ? toStream('negative', n) : n > 9 ? toStream('large', n) : n,
    ]);
    const numbers = topology.bolt('sort', topology.spout('s', [1, -2, 30]).shuffleGrouping(), sort);
    topology.bolt(
      'flip',
      numbers.stream('negative').shuffleGrouping(),
      execute((n) => [0 - n]),
    );
    const outputs = [];
    await topology.run({ onOutput: (output) => void outputs.push(output) }).done;
    expect(outputs).toEqual([
      { component: 'sort', stream: 'default', value: 1 },
      { component: 'flip', stream: 'default', value: 2 },
      { component: 'sort', stream: 'large', value: 30 },
    ]);
  });

  it('sends to the task that the producer names', async () => {
    const topology = new Topology('direct');
    const aim = execute((n, { task }) => [toStream('default', n, task.taskIds.at[n])]);
    const aimed = topology.bolt('aim', topology.spout('s', [2, 0]).shuffleGrouping(), aim);
    const at = topology.bolt(
      'at',
      aimed.directGrouping(),
      execute((_, { taskIndex }) => [taskIndex]),
      { tasks: 3 },
    );
    expect(await all(topology.run(), at)).toEqual([2, 0]);
  });

  it('dead-letters a tuple for a task that does not read its stream, and goes on', async () => {
    const letters = [];
    const topology = new Topology('direct', { deadLetter: (letter) => void letters.push(letter) });
    const aim = execute((n, { task }) => [toStream('default', n, task.taskIds.at[n] ?? 99)]);
    const aimed = topology.bolt('aim', topology.spout('s', [7, 0]).shuffleGrouping(), aim);
    const at = topology.bolt(
      'at',
      aimed.directGrouping(),
      execute((n) => [n]),
    );
    expect(await all(topology.run(), at)).toEqual([0]);
    expect(letters).toMatchObject([{ value: 7, attempts: 1, error: { code: 'INVALID_TASK' } }]);
  });

  it('fails when a task is named on a stream that no bolt reads', async () => {
    const topology = new Topology('direct', { deadLetter: () => {} });
    const aim = execute((n) => [toStream('typo', n, 1)]);
    topology.bolt('aim', topology.spout('s', [0]).shuffleGrouping(), aim);
    await expect(topology.run().done).rejects.toMatchObject({ code: 'INVALID_TASK' });
  });

  it.each(['input', 'Subject'])('names the %s spout whose source fails', async (kind) => {
    const topology = new Topology('failing');
    const source = new Subject();
    const cause = new Error('socket closed');
    if (kind === 'input') topology.input('feed');
    else topology.spout('feed', source);
    const run = topology.run(kind === 'input' ? { inputs: { feed: source } } : {});
    source.error(cause);
    await expect(run.done).rejects.toMatchObject({
      code: 'COMPONENT_FAILED',
      component: 'feed',
      cause,
    });
  });

  it('gives a tick to every key of a stateful bolt', () => {
    const topology = new Topology('ticks');
    const words = topology.input('words');
    const counts = topology.bolt(
      'count',
      [words.fieldsGrouping((word) => word), topology.ticks(10)],
      stateful({
        initial: 0,
        update: (n, value) => (isTick(value) ? n : n + 1),
        emit: (n, value, word) => (isTick(value) ? word + n : undefined),
      }),
    );
    virtually(({ cold, expectObservable }) => {
      const run = topology.run({ inputs: words.feed(cold('aba 12ms a 9ms |')) });
      expectObservable(run.output(counts)).toBe('10ms (xy) 6ms (zy) 1ms |', {
        x: 'a2',
        y: 'b1',
        z: 'a3',
      });
    });
  });

  it('refuses a bolt that ends in ack()', async () => {
    const topology = new Topology('plain');
    topology.bolt('b', topology.spout('s', [1]).shuffleGrouping(), ack());
    await expect(topology.run().done).rejects.toMatchObject({
      code: 'NOT_A_TUPLE',
      component: 'b',
    });
  });
});

describe('spouts with several tasks', () => {
  const values = async (source) => {
    const topology = new Topology('t');
    const handle = topology.spout('s', source, { tasks: 3 });
    return sorted(await all(topology.run(), handle));
  };

  it('divide an array, also one that a function gives', async () => {
    expect(await values([1, 2, 3, 4])).toEqual([1, 2, 3, 4]);
    expect(await values(() => [1, 2, 3, 4])).toEqual([1, 2, 3, 4]);
  });

  it('read whole the share that a function picks for them', async () => {
    expect(await values(({ taskIndex }) => [taskIndex, taskIndex + 10])).toEqual([
      0, 1, 2, 10, 11, 12,
    ]);
  });

  it('refuse one Observable from a function', async () => {
    const shared = new Subject();
    await expect(values(() => shared)).rejects.toMatchObject({ code: 'SHARED_SOURCE' });
  });
});

describe('the handle', () => {
  it('loses nothing that the app sends right after run()', async () => {
    const [fed, direct] = [new Subject(), new Subject()];
    const topology = new Topology('hot');
    const input = topology.input('fed');
    const both = topology.bolt(
      'both',
      [
        input.shuffleGrouping(),
        topology.spout('direct', direct.pipe(map((n) => n))).shuffleGrouping(),
      ],
      pass,
    );
    const run = topology.run({ inputs: input.feed(fed) });
    fed.next(1);
    direct.next(2);
    const values = all(run, both);
    await run.stop();
    expect(await values).toEqual([1, 2]);
    expect([fed.observed, direct.observed, run.status]).toEqual([false, false, 'finished']);
  });

  it('holds the spouts while deactivated', async () => {
    const source = new Subject();
    const topology = new Topology('paused');
    const input = topology.input('in');
    const run = topology.run({ inputs: input.feed(source), metricsInterval: 1 });
    const seen = [];
    run.output(input).subscribe((n) => seen.push(n));
    run.deactivate();
    source.next(1);
    await vi.waitFor(() => expect(run.status).toBe('inactive'));
    expect((await firstValueFrom(run.metrics)).components[0]).toMatchObject({
      lag: 1,
      received: 0,
    });
    run.activate();
    expect(seen).toEqual([1]);
    await run.kill();
  });

  it('finishes open trees on stop, and leaves them unacked on kill', async () => {
    for (const [end, acks, status] of [
      ['stop', 5, 'finished'],
      ['kill', 0, 'killed'],
    ]) {
      const acked = [];
      let open;
      const gate = new Promise((resolve) => (open = resolve));
      const work = vi.fn(() => gate);
      const topology = new Topology('t', { maxPending: 5 });
      topology.bolt(
        'b',
        topology.spout('s', naturals(), { onAck: (n) => acked.push(n) }).shuffleGrouping(),
        execute(work),
      );
      const run = topology.run();
      await vi.waitFor(() => expect(work).toHaveBeenCalled());
      const done = run[end]();
      open();
      await done;
      expect([acked.length, run.status]).toEqual([acks, status]);
    }
  });

  it('treats a promise from onOutput as backpressure', async () => {
    const topology = new Topology('t', { maxPending: 3 });
    topology.bolt('b', topology.spout('s', naturals()).shuffleGrouping(), pass);
    const onOutput = vi.fn(() => new Promise(() => {}));
    const run = topology.run({ onOutput, metricsInterval: 1 });
    await lastValueFrom(run.metrics.pipe(take(5)));
    expect(onOutput).toHaveBeenCalledTimes(3);
    await run.kill();
  });

  it.each([
    ['a first call', 0, execute],
    ['a call after many quick ones', 100, execute],
    ['a batch', 0, (call) => batch({ size: 1 }, ([n]) => call(n))],
  ])('counts %s towards capacity before it returns', async (_, quick, bolt) => {
    const topology = new Topology('t', { maxPending: 1 });
    const call = (n) => new Promise((resolve) => n < quick && resolve([]));
    topology.bolt('slow', topology.spout('s', naturals()).shuffleGrouping(), bolt(call));
    const run = topology.run({ metricsInterval: 5 });
    const saturated = ({ components: [, slow] }) => slow.received > quick && slow.capacity > 0.9;
    const { components } = await firstValueFrom(run.metrics.pipe(filter(saturated)));
    await run.kill();
    expect(components[1]).toMatchObject({ acked: quick, pending: 1 });
  });

  it('counts a batch that times out towards capacity', async () => {
    const topology = new Topology('t', { timeout: 20, backoff: 0, retries: Infinity });
    const hanging = batch({ size: 1 }, () => new Promise(() => {}));
    topology.bolt('slow', topology.spout('s', [1]).shuffleGrouping(), hanging);
    const run = topology.run({ metricsInterval: 600 });
    const saturated = ({ components: [, slow] }) => slow.timedOut > 1 && slow.capacity > 0.6;
    const { components } = await firstValueFrom(run.metrics.pipe(filter(saturated)));
    await run.kill();
    expect(components[1]).toMatchObject({ acked: 0, pending: 1 });
  });

  it('reports each task, edge and failure', async () => {
    const letters = [];
    const topology = new Topology('t', {
      backoff: 1,
      deadLetter: (letter) => letters.push(letter),
    });
    const check = execute((n) => {
      if (n === 3) throw new Error('three');
      return [n, n];
    });
    const checked = topology.bolt(
      'check',
      topology.spout('s', [1, 2, 3, 4], { retries: 2 }).shuffleGrouping(),
      check,
      { tasks: 2 },
    );
    topology.bolt(
      'count',
      checked.fieldsGrouping((n) => n),
      count(),
    );
    const metrics = await lastValueFrom(topology.run().metrics);
    expect(metrics.status).toBe('finished');
    expect(metrics.components).toMatchObject([
      { component: 's', emitted: 4, acked: 3, failed: 1, pending: 0 },
      {
        component: 'check',
        received: 4,
        emitted: 6,
        acked: 3,
        failed: 3,
        retried: 2,
        deadLettered: 1,
      },
      { component: 'count', received: 6, acked: 6, keys: 3 },
    ]);
    expect(metrics.tasks.map(({ received }) => received)).toEqual([4, 2, 2, 6]);
    expect(metrics.edges.map(({ transferred }) => transferred)).toEqual([4, 6]);
    expect(metrics.incidents.at(-1)).toMatchObject({
      component: 'check',
      fate: 'dead',
      value: '3',
      error: 'three',
    });
    expect(metrics.components[0].latency.p99).toBeGreaterThan(0);
    expect(letters).toMatchObject([{ value: 3, bolt: 'check', attempts: 3 }]);
  });
});

describe('prepare and cleanup', () => {
  function build(log, { prepare = async ({ taskId }) => `db${taskId}`, bolt } = {}) {
    const topology = new Topology('t', { retries: 0, settings: { a: 1, b: 1 } });
    const handle = topology.bolt(
      'b',
      topology.spout('s', [1]).allGrouping(),
      bolt ?? execute((_, { task }) => [[task.resource, task.config.settings]]),
      {
        tasks: 2,
        settings: { b: 2 },
        prepare,
        cleanup: async ({ resource }) => void log.push(await Promise.resolve(resource)),
      },
    );
    return [topology, handle];
  }

  it('give each task its resource and config, and release it', async () => {
    const log = [];
    const [topology, handle] = build(log);
    expect(await all(topology.run(), handle)).toEqual([
      ['db2', { a: 1, b: 2 }],
      ['db3', { a: 1, b: 2 }],
    ]);
    expect(log).toEqual(['db2', 'db3']);
  });

  it('clean up a task whose prepare kills the run, and prepare no more', async () => {
    const log = [];
    const run = build(log, { prepare: ({ taskId }) => (void run.kill(), taskId) })[0].run();
    await run.done;
    expect(log).toEqual([2]);
  });

  it('clean up after a failure, and after a failed prepare of another task', async () => {
    const log = [];
    const bolt = execute(() => Promise.reject(new Error('no')));
    await expect(build(log, { bolt })[0].run().done).rejects.toMatchObject({
      code: 'TUPLE_FAILED',
    });
    const prepare = ({ taskIndex }) =>
      taskIndex
        ? Promise.reject(new Error('no'))
        : new Promise((resolve) => setTimeout(resolve, 5, 'slow'));
    await expect(build(log, { prepare })[0].run().done).rejects.toMatchObject({
      code: 'PREPARE_FAILED',
      component: 'b',
    });
    expect(log).toEqual(['db2', 'db3', 'slow']);
  });
});

describe('debug', () => {
  it('logs each emit, ack and fail, and makes a mutation an error', async () => {
    const logger = quiet();
    const topology = new Topology('t', { debug: true, retries: 0, logger });
    const orders = topology.spout('orders', [{ total: 1 }]);
    topology.bolt(
      'B',
      orders.shuffleGrouping(),
      execute(() => {}),
    );
    topology.bolt(
      'A',
      orders.shuffleGrouping(),
      execute((order) => {
        order.total++;
      }),
    );
    await expect(topology.run().done).rejects.toMatchObject({
      component: 'A',
      cause: expect.any(TypeError),
    });
    expect(logger.debug.mock.calls.map((parts) => parts.join(' ').slice(0, 28))).toEqual([
      '[orders:1] emit { total: 1 }',
      '[B:2] ack { total: 1 }',
      '[A:3] fail { total: 1 } (fat',
    ]);
  });
});

it('refuses in-memory state behind a source that is acked, unless it is volatile', async () => {
  const run = (options) => {
    const topology = new Topology('t');
    const numbers = topology.spout('s', [1], { onAck: () => {} });
    topology.bolt('count', numbers.shuffleGrouping(), count(), options);
    return all(topology.run(), 'count');
  };
  await expect(run({})).rejects.toMatchObject({ code: 'VOLATILE_STATE', component: 's' });
  expect(await run({ volatile: true })).toEqual([1]);
});

it('names the bolt whose stock operator threw', async () => {
  const topology = new Topology('t');
  const cause = new Error('oops');
  topology.bolt(
    'b',
    topology.spout('s', [1]).shuffleGrouping(),
    map(() => {
      throw cause;
    }),
  );
  await expect(topology.run().done).rejects.toMatchObject({
    code: 'COMPONENT_FAILED',
    component: 'b',
    cause,
  });
});
