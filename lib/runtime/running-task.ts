import type { Subscription } from 'rxjs';
import { messageOf, show } from '../errors/show.ts';
import { StormError } from '../errors/storm-error.ts';
import type { Component, Graph } from '../graph/graph.ts';
import type { Key } from '../key/key.ts';
import { isThenable } from '../tuple/dead-letter.ts';
import type { Flow } from '../tuple/flow.ts';
import type { Policy } from '../tuple/policy.ts';
import { within, type Scope } from '../tuple/scope.ts';
import { Host, Task, type Logger, type TaskContext } from '../tuple/task.ts';
import { Exit, type Emitter } from './exit.ts';
import { Meter, noCounts, type Counts } from './meter.ts';
import type { TaskSample } from './metrics.ts';

/** What a task needs of the worker that it runs on. */
export interface Site {
  readonly graph: Graph;
  readonly flow: Flow;
  readonly logger: Logger;
  readonly debug: boolean;
  readonly checkpointed: boolean;
  readonly taskIds: Readonly<Record<string, readonly number[]>>;
  readonly upstream: Host['upstream'];
  policyOf(component: Component): Policy;
  mayTick(): boolean;
  /** Called now and then from inside long synchronous work. */
  pulse(now: number): void;
}

/** What the coordinator must know of a built task. */
export interface TaskReport {
  readonly taskId: number;
  readonly component: string;
  readonly keepsakes: readonly {
    name: string;
    volatile: boolean;
    opaque: boolean;
    routable: boolean;
  }[];
  readonly holders: number;
  readonly traits: readonly string[];
  /** A spout whose source forgets what is acked. */
  readonly acknowledges: boolean;
  /** It can start afresh with nothing read twice or missed by accident: true of every bolt. */
  readonly reopens: boolean;
}

/** Each trait that some task has, with the components that have it. */
export type Traits = ReadonlyMap<string, ReadonlySet<string>>;

export function traitsOf(reports: readonly TaskReport[]): Traits {
  const all = new Map<string, Set<string>>();
  for (const { component, traits } of reports)
    for (const trait of traits)
      all.set(trait, (all.get(trait) ?? new Set<string>()).add(component));
  return all;
}

/** What a spout task and a bolt task share: the context, the hooks, the meter and the exit. */
export abstract class RunningTask<C extends Component = Component> {
  readonly component: C;
  readonly host = new Host();
  readonly meter = new Meter();
  readonly lifetime: Subscription;
  readonly exit: Exit;
  context: TaskContext;
  protected readonly site: Site;
  private prepared: boolean | Promise<void> = false;
  private sampled = { counts: noCounts(), busy: 0 };

  constructor(site: Site, component: C, taskIndex: number, emitter: Emitter) {
    this.site = site;
    this.component = component;
    this.lifetime = within(site.flow.lifetime);
    const taskId = component.firstTask + taskIndex;
    const logger = labelled(site.logger, `[${component.id}:${taskId}]`);
    const { logger: _, ...given } = component.config;
    const config = component.kind === 'bolt' ? { ...given, ticks: component.ticks } : given;
    this.context = {
      component: component.id,
      taskId,
      taskIndex,
      taskCount: component.tasks,
      taskIds: site.taskIds,
      config: Object.fromEntries(
        Object.entries(config).filter(([, value]) => typeof value !== 'function'),
      ),
      logger,
      resource: undefined,
    };
    const { host, meter } = this;
    const debug = site.debug || component.config.debug ? logger : undefined;
    this.exit = new Exit(meter, emitter, debug);
    host.policy = site.policyOf(component);
    if (site.checkpointed) host.holders = [];
    host.onCall = (duration, work) => meter.called(duration, work);
    host.onIncident = (incident) => {
      meter.incident(incident);
      debug?.debug(`fail ${show(incident.input)} (${incident.fate}): ${messageOf(incident.error)}`);
    };
  }

  /** Subscribes the task's stages. Nothing flows yet. */
  abstract build(): void;

  /** Runs the `prepare` hook. Returns a promise only if that does. */
  prepare(): Promise<void> | undefined {
    if (this.lifetime.closed) return undefined;
    const keep = (resource: unknown): void => {
      this.context = { ...this.context, resource };
      this.prepared = true;
    };
    const { prepare } = this.component.config;
    const preparing = this.hook(
      'prepare',
      () => prepare?.(this.context as TaskContext<undefined>),
      keep,
    );
    if (preparing) this.prepared = preparing.catch(() => void (this.prepared = false));
    return preparing;
  }

  /** Runs the `cleanup` hook, if the task was prepared. The flow waits for it. */
  cleanUp(): void {
    const { flow } = this.site;
    const { cleanup } = this.component.config;
    if (!cleanup) return;
    const run = (): Promise<void> | undefined =>
      this.prepared === true
        ? this.hook(
            'cleanup',
            () => cleanup(this.context),
            () => {},
          )
        : undefined;
    try {
      const cleaning = typeof this.prepared === 'object' ? this.prepared.then(run) : run();
      if (cleaning) flow.waitFor(cleaning);
    } catch (error) {
      flow.fail(error);
    }
  }

  report(): TaskReport {
    const { keepsakes, holders, traits } = this.host;
    return {
      taskId: this.context.taskId,
      component: this.component.id,
      keepsakes: keepsakes.map(({ name, volatile, memory }) => ({
        name,
        volatile: volatile || this.component.config.volatile === true,
        opaque: !memory,
        routable: memory?.routable ?? false,
      })),
      holders: holders?.length ?? 0,
      traits: [...traits],
      acknowledges: false,
      reopens: true,
    };
  }

  sample(): TaskSample {
    const { meter, host, sampled } = this;
    const counts = noCounts();
    for (const name of Object.keys(counts) as (keyof Counts)[]) {
      counts[name] = meter[name] - sampled.counts[name];
      sampled.counts[name] = meter[name];
    }
    const now = performance.now();
    const worked = [...host.otherWork].reduce((sum, work) => sum + work(now), meter.busy);
    const busy = Math.max(0, worked - sampled.busy);
    sampled.busy = worked;
    const counters = Object.fromEntries(host.counters);
    host.counters.clear();
    const keys = host.keepsakes.reduce((total, { memory }) => total + (memory?.size ?? 0), 0);
    const { taskId } = this.context;
    return {
      taskId,
      counts,
      counters,
      busy,
      keys,
      pending: host.pending,
      lag: undefined,
      latencies: meter.takeLatencies(),
    };
  }

  protected scope(keyOf?: (value: never) => Key): Scope {
    const { flow } = this.site;
    const task = new Task(this.context, this.host, keyOf);
    return {
      flow,
      task,
      policy: this.host.policy!,
      lifetime: this.lifetime,
      fail: (error) => flow.fail(this.named(error)),
    };
  }

  protected named(error: unknown): unknown {
    return errorIn(this.component.id, error);
  }

  private hook(
    name: string,
    call: () => unknown,
    then: (result: unknown) => void,
  ): Promise<void> | undefined {
    const refuse = (cause: unknown): never => {
      const message = `${name} failed in task ${this.context.taskId}: ${messageOf(cause)}`;
      throw new StormError(`${name.toUpperCase()}_FAILED`, message, {
        component: this.component.id,
        cause,
      });
    };
    try {
      const result = call();
      if (isThenable(result)) return Promise.resolve(result).then(then, refuse);
      then(result);
      return undefined;
    } catch (cause) {
      return refuse(cause);
    }
  }
}

/** An error from the user's own code says nothing of where it ran. */
export function errorIn(component: string, error: unknown): unknown {
  if (Object(error).component !== undefined) return error;
  const code: unknown =
    Object(error).name === 'StormError' ? Object(error).code : 'COMPONENT_FAILED';
  return new StormError(String(code), messageOf(error), { component, cause: error });
}

function labelled(logger: Logger, label: string): Logger {
  const level =
    (name: keyof Logger) =>
    (...parts: unknown[]): void =>
      // `console` reads its first argument as a format, in which an id must stay text.
      logger[name](label.replaceAll('%', '%%'), ...parts);
  return { debug: level('debug'), info: level('info'), warn: level('warn'), error: level('error') };
}
