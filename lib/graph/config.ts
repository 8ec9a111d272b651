import { BOOLEAN, COUNT, FUNCTION, LIMIT, OBJECT, type Rule, type Rules } from '../errors/check.ts';
import { TASK_COUNT } from '../grouping/partition.ts';
import { SPOUT_RULES, type SpoutOptions } from '../spout/spout.ts';
import { REPLAY_RULES, type ReplayOptions } from '../tuple/policy.ts';
import type { Logger, TaskContext } from '../tuple/task.ts';

/** What a topology sets for all its components, and each may override. */
export interface SharedConfig extends ReplayOptions {
  /** Caps a component's tasks and executors. */
  readonly maxTaskParallelism?: number;
  /** Logs each emit, ack and fail, and freezes values so that a mutation throws. */
  readonly debug?: boolean;
  /** Accepts that a crash loses in-memory state, or the place in a source that cannot rewind. */
  readonly volatile?: boolean;
  /** Your own values, as plain data. A task reads them as `task.config.settings`. */
  readonly settings?: Readonly<Record<string, unknown>>;
}

export interface TopologyConfig extends SharedConfig {
  /** The threads of `runOnWorkers` and `rxstorm run`, or Storm's workers. Default 1. */
  readonly workers?: number;
  /** How many trees each spout task may have open. Default 1000. */
  readonly maxPending?: number;
  /** Default `console`. */
  readonly logger?: Logger;
}

export interface ComponentOptions<Resource = unknown> extends SharedConfig {
  /** The units in which the component's tasks are placed on workers. Default 1. */
  readonly executors?: number;
  /** Instances of the component. Default: one for each executor. */
  readonly tasks?: number;
  /** Runs for each task before anything flows. Its result becomes `task.resource`. */
  readonly prepare?: (task: TaskContext<undefined>) => Resource | PromiseLike<Resource>;
  /** Runs for each prepared task, however the run ends. */
  readonly cleanup?: (task: TaskContext<Resource>) => unknown;
}

export type BoltOptions<Resource = unknown> = Omit<ComponentOptions<Resource>, 'from'>;

export interface TopologySpoutOptions<T = unknown, Resource = unknown>
  extends ComponentOptions<Resource>, SpoutOptions<T> {}

export type InputOptions<T = unknown> = Omit<TopologySpoutOptions<T>, 'executors' | 'tasks'>;

const MAX_WORKERS = 256;

export const WORKER_COUNT: Rule = [
  `a positive integer of at most ${MAX_WORKERS}`,
  (n) => COUNT[1](n) && Number(n) <= MAX_WORKERS,
];

export const LOGGER: Rule = [
  'an object with debug, info, warn and error methods',
  (logger) =>
    ['debug', 'info', 'warn', 'error'].every(
      (level) => typeof Object(logger)[level] === 'function',
    ),
];

export function optionRules(): {
  topology: Rules<TopologyConfig>;
  bolt: Rules<BoltOptions>;
  spout: Rules<TopologySpoutOptions>;
  input: Rules<InputOptions>;
} {
  const { from, ...replay } = REPLAY_RULES;
  const shared = {
    ...replay,
    maxTaskParallelism: COUNT,
    debug: BOOLEAN,
    volatile: BOOLEAN,
    settings: OBJECT,
  };
  const hooks = { prepare: FUNCTION, cleanup: FUNCTION };
  const parallelism = { executors: TASK_COUNT, tasks: TASK_COUNT };
  const input = { ...shared, ...hooks, ...SPOUT_RULES, from };
  return {
    topology: { workers: WORKER_COUNT, maxPending: LIMIT, logger: LOGGER, from, ...shared },
    bolt: { ...parallelism, ...shared, ...hooks },
    spout: { ...parallelism, ...input },
    input,
  };
}

/** Later layers win, except where they say `undefined`. Settings merge. */
export function layered<O extends SharedConfig>(...layers: readonly Partial<O>[]): O {
  const entries = layers.flatMap((layer) => Object.entries(layer));
  const merged = Object.fromEntries(entries.filter(([, value]) => value !== undefined));
  return { ...merged, settings: Object.assign({}, ...layers.map((layer) => layer.settings)) } as O;
}
