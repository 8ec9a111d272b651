import type { ComponentDescription, Description, EdgeDescription } from '../graph/description.ts';
import type { Executor, Plan } from '../graph/plan.ts';
import { loadTopology } from '../loader/index.ts';
import { DEFAULT_STREAM } from '../tuple/stream.ts';
import { isClosedPipe, Screen } from './screen.ts';
import { plural, printable, table } from './table.ts';

export interface PlanFlags {
  readonly workers?: number;
  readonly param?: Record<string, string>;
  readonly json?: true;
  readonly mermaid?: true;
}

/** `rxstorm plan`. */
export async function plan(file: string, flags: PlanFlags): Promise<void> {
  const screen = new Screen();
  const topology = await loadTopology(file, flags.param);
  const description = topology.describe();
  const placement = topology.plan({ workers: flags.workers });
  const lines = flags.json
    ? [JSON.stringify(placement)]
    : flags.mermaid
      ? mermaid(description)
      : drawing(description, placement);
  await screen.data(`${lines.join('\n')}\n`).catch((error: unknown) => {
    if (!isClosedPipe(error)) throw error;
  });
}

function drawing({ name, components, edges }: Description, { workers, caller }: Plan): string[] {
  const all = [...workers.flatMap(({ executors }) => executors), ...(caller ?? [])];
  const inputsOf = (id: string): string =>
    edges
      .filter(({ to }) => to === id)
      .map((edge) => `${edge.from} (${edgeLabel(edge)})`)
      .join(', ');
  const rows = components.map(({ id, kind, executors, tasks }) =>
    [id, kind, inputsOf(id), String(executors), String(tasks)].map(printable),
  );
  return [
    `${printable(name)}: ${plural(workers.length, 'worker')}, ${size(all)}`,
    '',
    ...table([['component', 'kind', 'reads', 'executors', 'tasks'], ...rows], 3),
    ...workers.flatMap(({ executors }, at) => tree(`worker ${at + 1}`, executors)),
    ...(caller ? tree('calling thread', caller) : []),
  ];
}

function tree(title: string, executors: readonly Executor[]): string[] {
  const rows = executors.map(({ component, tasks }, at) => [
    `${at === executors.length - 1 ? '└─' : '├─'} ${printable(component)}`,
    tasks.length === 1 ? `task ${tasks[0]}` : `tasks ${tasks[0]}-${tasks.at(-1)}`,
  ]);
  return ['', `${title}: ${size(executors)}`, ...(rows.length > 0 ? table(rows, 2) : [])];
}

function size(executors: readonly Executor[]): string {
  const tasks = executors.reduce((sum, executor) => sum + executor.tasks.length, 0);
  return `${plural(executors.length, 'executor')}, ${plural(tasks, 'task')}`;
}

function edgeLabel({ grouping, fields, stream }: EdgeDescription): string {
  const routing = fields ? `${grouping}: ${fields.join(', ')}` : grouping;
  return stream === DEFAULT_STREAM ? routing : `stream ${stream}, ${routing}`;
}

function mermaid({ components, edges }: Description): string[] {
  // Ids are numbered and text is escaped, so that no name can be read as Mermaid's syntax.
  const nodes = new Map(components.map(({ id }, at) => [id, `c${at}`]));
  const escape = (text: string): string =>
    text.replace(/[^\p{L}\p{N} ,.:_-]/gu, (char) => `#${char.codePointAt(0)};`);
  const node = ({ id, kind, executors, tasks }: ComponentDescription): string => {
    const label = `"${escape(id)}<br>${plural(executors, 'executor')}, ${plural(tasks, 'task')}"`;
    return `  ${nodes.get(id)}${kind === 'bolt' ? `[${label}]` : `([${label}])`}`;
  };
  return [
    'flowchart LR',
    ...components.map(node),
    ...edges.map(
      (edge) => `  ${nodes.get(edge.from)} -->|"${escape(edgeLabel(edge))}"| ${nodes.get(edge.to)}`,
    ),
  ];
}
