// The topology of Storm's guide to parallelism: 2 workers, 10 executors and 12 tasks.
//
//   rxstorm plan examples/blue-green-yellow/topology.ts
//   rxstorm run examples/blue-green-yellow/topology.ts
import { execute, Topology } from 'rxstorm';

const topology = new Topology('blue-green-yellow', { workers: 2 });

const numbers = Array.from({ length: 24 }, (_, index) => index + 1);
const blue = topology.spout('blue', numbers, { executors: 2 });

const green = topology.bolt(
  'green',
  blue.shuffleGrouping(),
  execute((number, { task }) => [{ number, square: number ** 2, green: task.taskId }]),
  { executors: 2, tasks: 4 },
);

// Each output tells which tasks it went through, to be compared with the plan.
topology.bolt(
  'yellow',
  green.shuffleGrouping(),
  execute((value, { task }) => [{ ...value, yellow: task.taskId }]),
  { executors: 6 },
);

export default topology;
