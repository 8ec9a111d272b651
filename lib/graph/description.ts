import type { Graph } from './graph.ts';

export interface EdgeDescription {
  readonly from: string;
  readonly stream: string;
  readonly to: string;
  /** `shuffle`, `fields`, `partialKey`, `all`, `global`, `direct`, `localOrShuffle`, `none`, or a custom name. */
  readonly grouping: string;
  readonly fields?: readonly string[];
}

export interface ComponentDescription {
  readonly id: string;
  readonly kind: 'spout' | 'input' | 'bolt';
  readonly executors: number;
  readonly tasks: number;
  /** Its tasks have consecutive ids from this one. */
  readonly firstTask: number;
  /** The intervals of its ticks, in milliseconds. */
  readonly ticks: readonly number[];
}

/** A topology's shape, as JSON. Every component comes after those that feed it. */
export interface Description {
  readonly name: string;
  readonly workers: number;
  readonly components: readonly ComponentDescription[];
  readonly edges: readonly EdgeDescription[];
}

export function describe({ name, config, components, edges }: Graph): Description {
  return {
    name,
    workers: config.workers ?? 1,
    components: components.map((component) => {
      const { id, kind, executors, tasks, firstTask } = component;
      return {
        id,
        kind,
        executors,
        tasks,
        firstTask,
        ticks: kind === 'bolt' ? component.ticks : [],
      };
    }),
    edges: edges.map(({ from, stream, to, grouping, fields }) => ({
      from,
      stream,
      to,
      grouping: grouping.name ?? 'custom',
      ...(fields && { fields }),
    })),
  };
}
