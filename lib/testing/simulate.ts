import { firstValueFrom, Subscription, timer } from 'rxjs';
import { BOOLEAN, check, checkOptions, DELAY, OBJECT, type Rules } from '../errors/check.ts';
import { isStormError, StormError } from '../errors/storm-error.ts';
import type { Graph } from '../graph/graph.ts';
import type { Stream } from '../graph/handle.ts';
import { findComponent } from '../graph/plan.ts';
import { LocalCluster } from '../runtime/cluster.ts';
import { Coordinator } from '../runtime/coordinator.ts';
import type { Metrics } from '../runtime/metrics.ts';
import { runRules, type Output, type Run, type RunOptions } from '../runtime/run.ts';
import { streamId } from '../runtime/taps.ts';
import { isTopology, type Topology } from '../topology/topology.ts';
import type { DeadLetter } from '../tuple/policy.ts';
import { DEFAULT_STREAM } from '../tuple/stream.ts';
import { memoryStore } from './memory-store.ts';
import { SEED } from './random.ts';
import { canRewind, rig, type Rigging } from './rig.ts';
import { inVirtualTime, VIRTUAL_TIME_RULES, type VirtualTimeOptions } from './virtual-time.ts';

type Passed = Pick<RunOptions, 'store' | 'checkpointInterval' | 'debug' | 'logger'>;

export interface SimulateOptions extends Rigging, VirtualTimeOptions, Passed {
  /** Milliseconds after which the run is stopped gracefully, for input that never ends. */
  readonly stopAt?: number;
  /** Times at which the run is killed, and started again from its last checkpoint. */
  readonly crashAt?: readonly number[];
  /** Uses the real clock, for a topology that reads files or calls servers. */
  readonly realTime?: boolean;
}

export interface Emission extends Output {
  /** Milliseconds since the start. */
  readonly time: number;
}

/** All that a run did. */
export interface Simulation {
  /** A stream's values, in the order in which they were emitted. */
  output<T>(stream: Stream<T>): T[];
  output<T = unknown>(component: string, stream?: string): T[];
  readonly emissions: readonly Emission[];
  readonly deadLetters: readonly DeadLetter[];
  /** The final figures, counted from the last crash. */
  readonly metrics: Metrics;
  /** Milliseconds from the start to the end. */
  readonly elapsed: number;
  /** How many of the times in `crashAt` came before the end. */
  readonly crashes: number;
}

const MAX_EMISSIONS = 1_000_000;

function rules(): Rules<SimulateOptions> {
  const { store, checkpointInterval, debug, logger, deadLetter } = runRules();
  return {
    inputs: OBJECT,
    faults: OBJECT,
    seed: SEED,
    stopAt: DELAY,
    crashAt: ['a list of milliseconds', (times) => Array.isArray(times) && times.every(DELAY[1])],
    realTime: BOOLEAN,
    ...VIRTUAL_TIME_RULES,
    store,
    checkpointInterval,
    deadLetter,
    debug,
    logger,
  };
}

/**
 * Runs a topology to its end in virtual time, and rejects if the run fails. The topology itself is
 * not changed.
 *
 * @example
 * const run = await simulate(topology, { inputs: { lines: ['a b a'] }, faults: { count: { fail: 0.3 } } });
 * expect(run.output('count')).toContainEqual({ word: 'a', count: 2 });
 */
export async function simulate(
  topology: Topology,
  options: SimulateOptions = {},
): Promise<Simulation> {
  check('simulate', 'the first argument', topology, ['a topology', isTopology]);
  checkOptions('simulate', options, rules());
  const simulator = new Simulator(topology.graph(), options);
  const { realTime, startTime, timeLimit } = options;
  if (realTime) return simulator.play();
  try {
    return await inVirtualTime(() => simulator.play(), { startTime, timeLimit });
  } catch (error) {
    throw await simulator.abandon(error);
  }
}

class Simulator {
  private readonly graph: Graph;
  private readonly options: SimulateOptions;
  private readonly emissions: Emission[] = [];
  private readonly deadLetters: DeadLetter[] = [];
  private run: Run | undefined;
  private startedAt = 0;

  constructor(graph: Graph, options: SimulateOptions) {
    this.graph = rig(graph, options, (letter) => this.deadLetters.push(letter));
    this.options = options;
    for (const [id, source] of Object.entries(options.inputs ?? {})) {
      if (!options.crashAt?.length || canRewind(source)) continue;
      const message =
        'its input cannot be read again after a crash. Give an array or a timeline().';
      throw new StormError('CANNOT_REWIND', message, { component: id });
    }
  }

  private get elapsed(): number {
    return Date.now() - this.startedAt;
  }

  async play(): Promise<Simulation> {
    const { graph, emissions, deadLetters, options } = this;
    const { crashAt = [], store = crashAt.length > 0 ? memoryStore() : undefined } = options;
    const times = crashAt.toSorted((a, b) => a - b);
    this.startedAt = Date.now();
    let crashes = 0;
    while ((await this.runOnce(store, times[crashes])) === 'killed') crashes++;
    const output = (from: Stream<unknown> | string, name: string = DEFAULT_STREAM): unknown[] => {
      const { id } = findComponent(graph.components, typeof from === 'string' ? from : from?.id);
      const stream = typeof from === 'string' ? name : from.streamName;
      return emissions
        .filter((each) => each.component === id && each.stream === stream)
        .map(({ value }) => value);
    };
    const metrics = await firstValueFrom(this.run!.metrics);
    return { output, emissions, deadLetters, metrics, elapsed: this.elapsed, crashes };
  }

  /** Ends a run that virtual time gave up on, and adds to the error where its tuples were. */
  async abandon(error: unknown): Promise<unknown> {
    const { run } = this;
    if (!run || run.status === 'failed') return error;
    const { components } = await firstValueFrom(run.metrics);
    run.kill().catch(() => {});
    if (!isStormError(error)) return error;
    const holders = components.filter(({ pending }) => pending > 0).map((each) => each.component);
    const where =
      holders.length > 0
        ? `Tuples are pending in ${holders.join(', ')}.`
        : 'No tuple is pending. If a spout never ends, give it inputs, or give stopAt.';
    return new StormError(error.code, `${error.message} ${where}`, { component: this.graph.name });
  }

  private async runOnce(store: RunOptions['store'], crashAt: number | undefined): Promise<string> {
    const { checkpointInterval, debug, logger, stopAt } = this.options;
    const onOutput = (output: Output): void => this.record(output);
    const run = (this.run = new Coordinator(
      this.graph,
      { store, checkpointInterval, debug, logger, onOutput, metricsInterval: Infinity },
      (context) => new LocalCluster(context),
    ));
    const lifetime = new Subscription();
    for (const { component, stream } of this.streamsBesideOnOutput()) {
      const next = (value: unknown): void => this.record({ component, stream, value });
      // The error is reported by `done`.
      lifetime.add(run.output(component, stream).subscribe({ next, error: () => {} }));
    }
    const at = (time: number | undefined, end: () => unknown): void => {
      if (time !== undefined) lifetime.add(timer(Math.max(0, time - this.elapsed)).subscribe(end));
    };
    at(stopAt, () => run.stop());
    at(crashAt, () => run.kill());
    await run.done.finally(() => lifetime.unsubscribe());
    if (this.emissions.length <= MAX_EMISSIONS) return run.status;
    const message = `it has emitted over ${MAX_EMISSIONS} values, which is more than a simulation keeps. Give its spouts shorter inputs.`;
    throw new StormError('NEVER_ENDS', message, { component: this.graph.name });
  }

  private record(output: Output): void {
    if (this.emissions.push({ ...output, time: this.elapsed }) > MAX_EMISSIONS) {
      void this.run!.kill();
    }
  }

  /** `onOutput` gets only the streams of bolts that nothing reads. */
  private streamsBesideOnOutput(): Omit<Output, 'value'>[] {
    const { components, edges } = this.graph;
    const streams = [
      ...edges.map(({ from, stream }) => ({ component: from, stream })),
      ...components
        .filter(({ kind }) => kind !== 'bolt')
        .map(({ id }) => ({ component: id, stream: DEFAULT_STREAM })),
    ];
    return [
      ...new Map(streams.map((each) => [streamId(each.component, each.stream), each])).values(),
    ];
  }
}
