import { of, Subject } from 'rxjs';
import { execute, Topology } from 'rxstorm';
import { describe, expect, it } from 'vitest';

const pass = execute((value) => [value]);
const refusal = (code, text) =>
  expect.objectContaining({ code, message: expect.stringContaining(text) });

function blueGreenYellow() {
  const topology = new Topology('colours', { workers: 2 });
  const blue = topology.spout('blue', [1], { executors: 2 });
  const green = topology.bolt('green', blue.shuffleGrouping(), pass, { executors: 2, tasks: 4 });
  topology.bolt('yellow', green.shuffleGrouping(), pass, { executors: 6 });
  return topology;
}

describe('the plan', () => {
  it('gives each of 2 workers 1 blue, 1 green with 2 tasks and 3 yellow executors', () => {
    const { workers } = blueGreenYellow().plan();
    const shapes = workers.map(({ executors }) =>
      executors.map(({ component, tasks }) => `${component}:${tasks.length}`),
    );
    const shape = ['blue:1', 'green:2', 'yellow:1', 'yellow:1', 'yellow:1'];
    expect(shapes).toEqual([shape, shape]);
    const ids = workers.flatMap(({ executors }) => executors.flatMap(({ tasks }) => tasks));
    expect(ids.toSorted((a, b) => a - b)).toEqual([1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12]);
  });

  it('keeps the tasks when workers and executors change', () => {
    const { workers } = blueGreenYellow().plan({ workers: 1, executors: { green: 3, yellow: 1 } });
    expect(workers[0].executors.map(({ tasks }) => tasks)).toEqual([
      [1],
      [2],
      [3, 4],
      [5],
      [6],
      [7, 8, 9, 10, 11, 12],
    ]);
  });

  it('caps 5/8/12 at maxTaskParallelism, which a component may override', () => {
    const topology = new Topology('capped', { maxTaskParallelism: 3 });
    const lines = topology.spout('lines', [], { executors: 5 });
    const words = topology.bolt('split', lines.shuffleGrouping(), pass, { executors: 8 });
    topology.bolt('count', words.shuffleGrouping(), pass, { executors: 12 });
    topology.bolt('wide', words.shuffleGrouping(), pass, { executors: 12, maxTaskParallelism: 5 });
    expect(
      topology.describe().components.map(({ executors, tasks }) => [executors, tasks]),
    ).toEqual([
      [3, 3],
      [3, 3],
      [3, 3],
      [5, 5],
    ]);
  });

  it('leaves input spouts on the calling thread', () => {
    const topology = new Topology('fed', { workers: 2 });
    topology.bolt('work', topology.input('clicks').shuffleGrouping(), pass, { executors: 2 });
    expect(topology.plan().caller).toEqual([{ component: 'clicks', tasks: [1] }]);
  });

  it('refuses unknown components and more executors than tasks', () => {
    expect(() => blueGreenYellow().plan({ executors: { red: 1 } })).toThrow(
      refusal('UNKNOWN_COMPONENT', 'red'),
    );
    expect(() => blueGreenYellow().plan({ executors: { green: 5 } })).toThrow(
      refusal('TOO_MANY_EXECUTORS', 'green'),
    );
  });
});

describe('mistakes in a graph', () => {
  const foreign = new Topology('other').spout('theirs', []);
  it.each([
    ['DUPLICATE_ID', 'numbers', (t) => t.spout('numbers', [])],
    ['RESERVED_ID', '__acker', (t) => t.spout('__acker', [])],
    ['FOREIGN_HANDLE', 'theirs', (t) => t.bolt('b', foreign.shuffleGrouping(), pass)],
    [
      'TOO_MANY_EXECUTORS',
      '3 executors',
      (t, s) => t.bolt('b', s.shuffleGrouping(), pass, { executors: 3, tasks: 2 }),
    ],
    [
      'UNKNOWN_OPTION',
      'parallelism',
      (t, s) => t.bolt('b', s.shuffleGrouping(), pass, { parallelism: 3 }),
    ],
    ['UNKNOWN_OPTION', 'worker', () => new Topology('t', { worker: 2 })],
    ['INVALID_INPUT', 'shuffleGrouping()', (t, s) => t.bolt('b', s, pass)],
    ['INVALID_INPUT', 'reads no spout', (t) => t.bolt('b', t.ticks(10), pass)],
    ['INVALID_ARGUMENT', 'tasks must be', (t) => t.spout('s', [], { tasks: 1.5 })],
    ['SHARED_SOURCE', 'same source', (t) => t.spout('s', of(1), { tasks: 2 })],
    ['SHARED_SOURCE', 'same source', (t) => t.spout('s', new Set([1]).values(), { tasks: 2 })],
    ['NO_SPOUT', 'no spout', () => new Topology('empty').run()],
    ['MISSING_INPUT', 'clicks', (t) => (t.input('clicks'), t.run())],
    ['UNKNOWN_COMPONENT', 'clacks', (t) => t.run({ inputs: { clacks: new Subject() } })],
  ])('%s names %s', (code, text, mistake) => {
    const topology = new Topology('t');
    expect(() => mistake(topology, topology.spout('numbers', [1]))).toThrow(refusal(code, text));
  });
});
