import { expect, test } from 'vitest';
import { project, rxstorm, topologyFile } from './support.ts';

const FILES = {
  't.mjs': topologyFile(`
    const clicks = topology.input('clicks');
    topology.bolt('a "b"]', clicks.fieldsGrouping('user'), execute(() => []), { executors: 2, tasks: 3 });`),
};

test('draws the placement', async () => {
  const { stdout } = await rxstorm(project(FILES), 'plan', 't.mjs', '--workers', '2');
  expect(stdout).toBe(`test: 2 workers, 3 executors, 4 tasks

component  kind   reads                  executors  tasks
clicks     input                                 1      1
a "b"]     bolt   clicks (fields: user)          2      3

worker 1: 1 executor, 2 tasks
└─ a "b"]  tasks 2-3

worker 2: 1 executor, 1 task
└─ a "b"]  task 4

calling thread: 1 executor, 1 task
└─ clicks  task 1
`);
});

test('--mermaid gives the graph, with names kept as text', async () => {
  const { stdout } = await rxstorm(project(FILES), 'plan', 't.mjs', '--mermaid');
  expect(stdout).toBe(`flowchart LR
  c0(["clicks<br>1 executor, 1 task"])
  c1["a #34;b#34;#93;<br>2 executors, 3 tasks"]
  c0 -->|"fields: user"| c1
`);
});
