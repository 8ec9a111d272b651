import type { Grouping } from '../grouping/grouping.ts';
import type { Pipeline } from '../grouping/task-input.ts';
import type { SpoutSource } from '../spout/readers.ts';
import type { TaskContext } from '../tuple/task.ts';
import type { TopologyConfig, TopologySpoutOptions } from './config.ts';

/** One input of a bolt. */
export interface Edge {
  /** Its position in `Graph.edges`. */
  readonly index: number;
  readonly from: string;
  readonly stream: string;
  readonly to: string;
  readonly grouping: Grouping<unknown>;
  /** The key's fields, if it was given by name. */
  readonly fields: readonly string[] | undefined;
}

interface Common {
  readonly id: string;
  readonly executors: number;
  readonly tasks: number;
  /** Its tasks have consecutive ids from this one. */
  readonly firstTask: number;
  /** The topology's config, under the component's own options. */
  readonly config: TopologyConfig & TopologySpoutOptions;
}

export interface SpoutComponent extends Common {
  readonly kind: 'spout';
  readonly source: SpoutSource<unknown> | ((task: TaskContext) => SpoutSource<unknown>);
}

/** A spout that the app feeds, on the calling thread. */
export interface InputComponent extends Common {
  readonly kind: 'input';
}

export interface BoltComponent extends Common {
  readonly kind: 'bolt';
  readonly bolt: Pipeline<never, unknown>;
  readonly inputs: readonly Edge[];
  /** The intervals of its ticks, in milliseconds. */
  readonly ticks: readonly number[];
}

export type Component = SpoutComponent | InputComponent | BoltComponent;

/** A topology as runtimes read it. Every component comes after those that feed it. */
export interface Graph {
  readonly name: string;
  readonly config: TopologyConfig;
  readonly components: readonly Component[];
  readonly edges: readonly Edge[];
}

export function taskIds({ firstTask, tasks }: { firstTask: number; tasks: number }): number[] {
  return Array.from({ length: tasks }, (_, index) => firstTask + index);
}

/** The components that `ids` feed, directly or not, in the graph's order. */
export function downstreamOf(graph: Graph, ids: Iterable<string>): Component[] {
  const feeding = new Set(ids);
  const fed = new Set<string>();
  for (const { from, to } of graph.edges) if (feeding.has(from) || fed.has(from)) fed.add(to);
  return graph.components.filter(({ id }) => fed.has(id));
}

/** The components that feed a bolt with these inputs, directly or not, in the graph's order. */
export function upstreamOf(graph: Graph, inputs: readonly Pick<Edge, 'from'>[]): Component[] {
  const feeding = new Set(inputs.map(({ from }) => from));
  for (const { from, to } of graph.edges.toReversed()) if (feeding.has(to)) feeding.add(from);
  return graph.components.filter(({ id }) => feeding.has(id));
}
