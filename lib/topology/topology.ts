import { check, checkOptions, DELAY, FUNCTION, TEXT } from '../errors/check.ts';
import { show } from '../errors/show.ts';
import { StormError } from '../errors/storm-error.ts';
import {
  layered,
  optionRules,
  type BoltOptions,
  type InputOptions,
  type TopologyConfig,
  type TopologySpoutOptions,
} from '../graph/config.ts';
import { describe, type Description } from '../graph/description.ts';
import { upstreamOf, type Component, type Edge, type Graph } from '../graph/graph.ts';
import { Handle, InputHandle, type BoltInput } from '../graph/handle.ts';
import { plan, tooManyExecutors, type Parallelism, type Plan } from '../graph/plan.ts';
import type { Pipeline } from '../grouping/task-input.ts';
import { Coordinator } from '../runtime/coordinator.ts';
import { LocalCluster } from '../runtime/cluster.ts';
import type { Run, RunOptions } from '../runtime/run.ts';
import { sharedSourceError } from '../runtime/spout-task.ts';
import { SPOUT_SOURCE, type SpoutSource } from '../spout/readers.ts';
import { isSource } from '../spout/source.ts';
import type { TaskContext } from '../tuple/task.ts';
import type { Tick } from '../tuple/tick.ts';
import type { Tuple } from '../tuple/tuple.ts';

const BRAND: unique symbol = Symbol.for('rxstorm.topology');

type Inputs = BoltInput<unknown> | readonly BoltInput<unknown>[];
type ValueOfInput<I> = I extends BoltInput<infer T> ? T : never;
type ValuesOf<I> = I extends readonly (infer Each)[] ? ValueOfInput<Each> : ValueOfInput<I>;

/**
 * A graph of named spouts and bolts. A bolt can only read handles that exist already, so it has no
 * cycles.
 *
 * @example
 * const topology = new Topology('word-count');
 * const lines = topology.spout('lines', ['the cow jumped']);
 * topology.bolt('split', lines.shuffleGrouping(), execute((line) => line.split(' ')), { executors: 8 });
 */
export class Topology {
  readonly name: string;
  readonly config: TopologyConfig;
  private readonly components: Component[] = [];
  private readonly edges: Edge[] = [];

  constructor(name: string, config: TopologyConfig = {}) {
    check('Topology', 'the name', name, TEXT);
    checkOptions(name, config, optionRules().topology);
    this.name = name;
    this.config = config;
  }

  /**
   * Adds a spout. Several tasks divide an array or a connector among them; any other source must
   * come from a function, which gives each task its own.
   */
  spout<T, Resource = undefined>(
    id: string,
    source: SpoutSource<T> | ((task: TaskContext<Resource>) => SpoutSource<T>),
    options: TopologySpoutOptions<NoInfer<T>, Resource> = {},
  ): Handle<T> {
    this.checkId(id);
    const own = options as TopologySpoutOptions;
    checkOptions(id, own, optionRules().spout);
    if (typeof source !== 'function') check(id, 'the source', source, SPOUT_SOURCE);
    const common = this.common(id, own);
    const divisible = typeof source === 'function' || Array.isArray(source) || isSource(source);
    if (common.tasks > 1 && !divisible) throw sharedSourceError(id, source);
    this.components.push({ ...common, kind: 'spout', source: source as SpoutSource<unknown> });
    return new Handle(this, id);
  }

  /** Adds a spout that the app feeds: `topology.run({ inputs: handle.feed(values$) })`. */
  input<T>(id: string, options: InputOptions<T> = {}): InputHandle<T> {
    this.checkId(id);
    checkOptions(id, options as InputOptions, optionRules().input);
    this.components.push({ ...this.common(id, options as InputOptions), kind: 'input' });
    return new InputHandle(this, id);
  }

  /** Adds a bolt that reads one input or a list. Each of its tasks subscribes to `bolt` once. */
  bolt<const I extends Inputs, Out, Resource = undefined>(
    id: string,
    inputs: I,
    bolt: Pipeline<Tuple<ValuesOf<I>>, Tuple<Out>, Resource>,
    options: BoltOptions<Resource> = {},
  ): Handle<Out> {
    this.checkId(id);
    const list = this.checkInputs(id, inputs);
    check(id, 'the bolt', bolt, FUNCTION);
    checkOptions(id, options as BoltOptions, optionRules().bolt);
    const edges = list
      .flatMap((input) => input.edge ?? [])
      .map((edge, offset) => ({ ...edge, to: id, index: this.edges.length + offset }) as Edge);
    // A spout's replay options are meant for its trees, so the bolts that it feeds inherit them.
    const inherited = upstreamOf(this.unchecked(), edges)
      .filter(({ kind }) => kind !== 'bolt')
      .map(({ config }) => this.replayOverrides(config));
    const common = this.common(id, layered(...inherited, options as BoltOptions));
    const ticks = list.flatMap((input) => input.tick ?? []);
    this.edges.push(...edges);
    this.components.push({
      ...common,
      kind: 'bolt',
      bolt: bolt as Pipeline<never, unknown>,
      inputs: edges,
      ticks,
    });
    return new Handle(this, id);
  }

  /** An input that gives each task of a bolt a `Tick` every `interval` milliseconds. */
  ticks(interval: number): BoltInput<Tick> {
    check('ticks', 'the interval', interval, [
      'a positive number of milliseconds',
      (n) => n !== 0 && DELAY[1](n),
    ]);
    return { grouped: true, owner: this, tick: interval };
  }

  describe(): Description {
    return describe(this.graph());
  }

  /** Where each task runs, with the topology's own numbers of workers and executors or with others. */
  plan(parallelism?: Parallelism): Plan {
    return plan(this.describe(), parallelism);
  }

  /** Runs the whole plan on the calling thread. Nothing flows until the caller has returned. */
  run(options: RunOptions = {}): Run {
    return new Coordinator(this.graph(), options, (context) => new LocalCluster(context));
  }

  /** @internal What runtimes read. Later changes to the topology do not reach it. */
  graph(): Graph {
    if (this.components.length === 0) {
      const message = 'it has no spout. Add one with topology.spout() or topology.input().';
      throw new StormError('NO_SPOUT', message, { component: this.name });
    }
    return { ...this.unchecked(), components: [...this.components], edges: [...this.edges] };
  }

  /** @internal */
  get [BRAND](): true {
    return true;
  }

  private unchecked(): Graph {
    const { name, config, components, edges } = this;
    return { name, config, components, edges };
  }

  private replayOverrides(config: TopologyConfig): BoltOptions {
    const names = ['retries', 'backoff', 'timeout', 'deadLetter'] as const;
    return Object.fromEntries(
      names
        .filter((name) => config[name] !== this.config[name])
        .map((name) => [name, config[name]]),
    );
  }

  private common(id: string, options: TopologySpoutOptions): Omit<Component, 'kind'> {
    const config = layered<Component['config']>(this.config, options);
    const { executors = 1, tasks = executors, maxTaskParallelism: cap = Infinity } = config;
    if (executors > tasks) throw tooManyExecutors(id, executors, tasks);
    const last = this.components.at(-1);
    const firstTask = last ? last.firstTask + last.tasks : 1;
    return {
      id,
      config,
      firstTask,
      executors: Math.min(executors, cap),
      tasks: Math.min(tasks, cap),
    };
  }

  private checkId(id: string): void {
    check(this.name, 'a component id', id, TEXT);
    if (id.startsWith('__')) {
      const message = 'ids that start with __ are reserved, as in Storm. Choose another.';
      throw new StormError('RESERVED_ID', message, { component: id, value: id });
    }
    if (this.components.some((component) => component.id === id)) {
      const message = `${this.name} already has a component with this id. Choose another.`;
      throw new StormError('DUPLICATE_ID', message, { component: id, value: id });
    }
  }

  private checkInputs(component: string, inputs: Inputs): readonly BoltInput<unknown>[] {
    const list = (Array.isArray(inputs) ? inputs : [inputs]) as BoltInput<unknown>[];
    for (const input of list) {
      if (!input?.edge && !input?.tick) {
        const message = `${show(input)} is not an input. Give a handle with a grouping, such as handle.shuffleGrouping().`;
        throw new StormError('INVALID_INPUT', message, { component, value: input });
      }
      if (input.owner !== this) {
        const message = `its input "${input.edge?.from ?? 'ticks'}" belongs to another topology. Use a handle of ${this.name}.`;
        throw new StormError('FOREIGN_HANDLE', message, { component });
      }
    }
    if (list.some((input) => input.edge)) return list;
    throw new StormError('INVALID_INPUT', 'it reads no spout or bolt. Give it at least one.', {
      component,
    });
  }
}

/** Also recognises a topology from another copy of the library. */
export function isTopology(value: unknown): value is Topology {
  return typeof value === 'object' && value !== null && BRAND in value;
}
