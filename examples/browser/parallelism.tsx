import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { execute, Topology } from 'rxstorm';
import { plural, sum } from '../../lib/dashboard/model/format.ts';
import { Placement } from '../../lib/dashboard/view/placement.tsx';
import { Code, Slider } from './widgets.tsx';

interface Size {
  readonly executors: number;
  readonly tasks: number;
}

type Sizes = Readonly<Record<'blue' | 'green' | 'yellow', Size>>;

const START: Sizes = {
  blue: { executors: 2, tasks: 2 },
  green: { executors: 2, tasks: 4 },
  yellow: { executors: 6, tasks: 6 },
};

function build(workers: number, sizes: Sizes): Topology {
  const pass = execute((value: number) => [value]);
  const topology = new Topology('colours', { workers });
  const blue = topology.spout('blue', [1, 2, 3], sizes.blue);
  const green = topology.bolt('green', blue.shuffleGrouping(), pass, sizes.green);
  topology.bolt('yellow', green.shuffleGrouping(), pass, sizes.yellow);
  return topology;
}

function codeOf(workers: number, { blue, green, yellow }: Sizes): string {
  const options = ({ executors, tasks }: Size): string =>
    `{ executors: ${executors}, tasks: ${tasks} }`;
  return `const topology = new Topology('colours', { workers: ${workers} });
const blue = topology.spout('blue', source,
  ${options(blue)});
const green = topology.bolt('green', blue.shuffleGrouping(), first,
  ${options(green)});
topology.bolt('yellow', green.shuffleGrouping(), second,
  ${options(yellow)});

topology.plan(); // drawn below`;
}

export function Parallelism(): VNode {
  const [workers, setWorkers] = useState(2);
  const [sizes, setSizes] = useState(START);
  const topology = build(workers, sizes);
  const total = (name: keyof Size): number => sum(Object.values(sizes).map((size) => size[name]));
  return (
    <section id="placement">
      <div class="intro">
        <h2>Workers, executors and tasks</h2>
        <p class="muted">
          A task is one instance of a spout or bolt. An executor is a set of tasks that move
          together, and a worker is a thread that runs executors. A rebalance changes the workers
          and executors while the tasks, and so the keys, stay as they are.
        </p>
      </div>
      <div class="card workbench">
        <div class="knobs">
          <Slider label="Workers" min={1} max={6} value={workers} onChange={setWorkers} />
          <p class="total" aria-live="polite">
            {plural(total('executors'), 'executor')}, {plural(total('tasks'), 'task')}
          </p>
          {Object.entries(sizes).map(([id, { executors, tasks }]) => {
            const resize = (size: Size): void => setSizes({ ...sizes, [id]: size });
            return (
              <div class={`knob-pair ${id}`}>
                <Slider
                  label={`${id} executors`}
                  min={1}
                  max={12}
                  value={executors}
                  onChange={(count) => resize({ executors: count, tasks: Math.max(tasks, count) })}
                />
                <Slider
                  label={`${id} tasks`}
                  min={1}
                  max={12}
                  value={tasks}
                  onChange={(count) =>
                    resize({ executors: Math.min(executors, count), tasks: count })
                  }
                />
              </div>
            );
          })}
        </div>
        <Code source={codeOf(workers, sizes)} />
        <div class="result">
          <Placement description={topology.describe()} plan={topology.plan()} />
        </div>
      </div>
    </section>
  );
}
