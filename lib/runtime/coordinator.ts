import {
  asyncScheduler,
  catchError,
  concat,
  concatMap,
  defer,
  EMPTY,
  exhaustMap,
  firstValueFrom,
  forkJoin,
  interval,
  map,
  NEVER,
  Observable,
  of,
  ReplaySubject,
  share,
  startWith,
  Subject,
  Subscription,
  takeUntil,
  tap,
  timer,
} from 'rxjs';
import { checkOptions } from '../errors/check.ts';
import { StormError } from '../errors/storm-error.ts';
import { describe, type Description } from '../graph/description.ts';
import type { Graph } from '../graph/graph.ts';
import type { Stream } from '../graph/handle.ts';
import { findComponent, plan, type Parallelism, type Plan } from '../graph/plan.ts';
import { DEFAULT_STREAM } from '../tuple/stream.ts';
import { Checkpointer } from './checkpointer.ts';
import { checkDurability, checkRun } from './checks.ts';
import { restoreAll, type Caller, type Cluster, type ClusterContext } from './cluster.ts';
import { openInputs, type LiveInput } from './live-input.ts';
import { Ledger, type Metrics, type RunStatus } from './metrics.ts';
import { bringToRest } from './rest.ts';
import { runRules, type Run, type RunOptions } from './run.ts';
import { mergeSnapshots } from './snapshot.ts';
import { Taps } from './taps.ts';
import type { Controls } from './worker-api.ts';

type Phase = 'starting' | 'running' | 'recovering' | 'closing' | 'closed';
type Outcome = 'finished' | 'killed' | { readonly error: unknown };

/**
 * The life of a run, on the calling thread: start, control, metrics and end. It is written on
 * Observables rather than promises, so that a run without asynchronous parts stays synchronous and
 * works in virtual time.
 */
export class Coordinator implements Run {
  readonly description: Description;
  readonly done: Promise<void>;
  readonly metrics: Observable<Metrics>;
  private readonly graph: Graph;
  private readonly cluster: Cluster;
  private readonly taps: Taps;
  private readonly ledger: Ledger;
  private readonly checkpointer: Checkpointer | undefined;
  private readonly inputs = new Map<string, LiveInput>();
  private readonly lifetime = new Subscription();
  private readonly started = new Subject<void>();
  private readonly closed = new ReplaySubject<void>(1);
  private readonly startedAt = Date.now();
  /** The start or recovery that is under way. */
  private starting = Subscription.EMPTY;
  private settle!: { resolve(): void; reject(error: unknown): void };
  private phase: Phase = 'starting';
  private outcome: Outcome | undefined;
  private active = true;
  private stopping = false;
  /** How many want the spouts held: a checkpoint, a rebalance. */
  private holds = 0;
  private rebalancing = false;
  private replacing = false;
  private parallelism: Parallelism = {};

  constructor(
    graph: Graph,
    options: RunOptions,
    createCluster: (context: ClusterContext) => Cluster,
  ) {
    checkOptions(graph.name, options, runRules());
    checkRun(graph, options);
    const { store, logger = graph.config.logger ?? console } = options;
    this.graph = graph;
    this.description = describe(graph);
    this.ledger = new Ledger(this.description);
    this.taps = new Taps(options.onOutput, () => this.cluster.listen());
    this.done = new Promise((resolve, reject) => (this.settle = { resolve, reject }));
    this.cluster = createCluster({
      graph,
      logger,
      description: this.description,
      debug: options.debug ?? false,
      checkpointed: store !== undefined,
      sources: this.inputs,
      deadLetter: ({ config }) => options.deadLetter ?? config.deadLetter,
      listener: (worker) => (component, stream, consumed) =>
        this.taps.sink(worker.flow, component, stream, consumed),
      interest: () => this.taps.interest(),
      running: () => this.phase === 'running',
      controls: () => this.controls(),
      sampled: (sample) => this.ledger.add(sample),
      changed: (state) => this.checkpointer?.include(state),
      finished: () => this.finish(),
      failed: (error) => this.fail(error),
      recover: () => this.recover(),
      replacing: (active) => void (this.replacing = active),
    });
    this.checkpointer =
      store &&
      new Checkpointer(store, options.checkpointInterval ?? 1000, {
        description: this.description,
        logger,
        supervision: this.cluster.supervision,
        all: (ask) => this.all(ask),
        hold: () => this.hold(),
        written: () =>
          this.taps.writes.size > 0 ? Promise.allSettled(this.taps.writes.keys()) : undefined,
        stored: (positions) =>
          positions.forEach(({ component, position }) =>
            this.inputs.get(component)?.forget(position as number),
          ),
        failed: (error) => this.fail(error),
      });
    this.metrics = this.pollMetrics(options.metricsInterval ?? 1000);
    this.starting = timer(0)
      .pipe(concatMap(() => this.start()))
      .subscribe({ error: (error) => this.fail(error) });
    // An input can fail before the caller has the handle.
    const fail = (error: unknown): void =>
      this.phase === 'starting'
        ? this.lifetime.add(asyncScheduler.schedule(() => this.fail(error)))
        : this.fail(error);
    for (const input of openInputs(graph, options, this.lifetime, fail))
      this.inputs.set(input.name, input);
  }

  get plan(): Plan {
    return this.cluster.plan;
  }

  get status(): RunStatus {
    const { phase, outcome } = this;
    if (phase === 'closed') return typeof outcome === 'string' ? outcome : 'failed';
    if (phase === 'closing' || this.stopping) return 'stopping';
    if (phase !== 'running') return phase;
    if (this.replacing) return 'recovering';
    if (this.rebalancing) return 'rebalancing';
    return this.active ? 'active' : 'inactive';
  }

  output<T>(from: Stream<T> | string, stream: string = DEFAULT_STREAM): Observable<T> {
    const { id } = findComponent(this.graph.components, typeof from === 'string' ? from : from?.id);
    return this.taps.observe(
      id,
      typeof from === 'string' ? stream : from.streamName,
    ) as Observable<T>;
  }

  activate(): void {
    this.active = true;
    this.applyControls();
  }

  deactivate(): void {
    this.active = false;
    this.applyControls();
  }

  stop(): Promise<void> {
    this.stopping = true;
    this.applyControls();
    return this.done;
  }

  kill(): Promise<void> {
    this.close('killed');
    return this.done;
  }

  async rebalance(change: Parallelism): Promise<void> {
    plan(this.description, change);
    const parallelism = {
      workers: change.workers ?? this.plan.workers.length,
      executors: { ...this.parallelism.executors, ...change.executors },
    };
    if (this.status === 'starting') await firstValueFrom(this.started, { defaultValue: undefined });
    if (this.status !== 'active' && this.status !== 'inactive') {
      const message = `a run that is ${this.status} cannot be rebalanced.`;
      throw new StormError('NOT_RUNNING', message, { component: this.graph.name });
    }
    this.rebalancing = true;
    let release: (() => void) | undefined;
    try {
      await this.cluster.rebalance(parallelism, async () => {
        release = this.hold();
        await bringToRest(
          this.graph,
          (ask) => this.all(ask),
          () => this.phase === 'running',
        );
        await this.checkpointer?.pause();
      });
      this.parallelism = parallelism;
    } finally {
      this.rebalancing = false;
      if (release && this.phase === 'running') this.checkpointer?.resume();
      release?.();
      this.applyControls();
    }
  }

  /** Asks every worker, and gives their answers once all have come. */
  private all<R>(ask: (call: Caller, peer: number) => Observable<R>): Observable<R[]> {
    return defer(() =>
      forkJoin(Array.from(this.cluster.callers(), ([peer, call]) => ask(call, peer))),
    );
  }

  private start(): Observable<unknown> {
    const { cluster, checkpointer, description } = this;
    return cluster.launch().pipe(
      tap((reports) => checkDurability(this.graph, reports, checkpointer !== undefined)),
      concatMap((reports) => {
        const loading = checkpointer
          ? defer(() => checkpointer.load(reports))
          : of(mergeSnapshots([]));
        return loading.pipe(
          concatMap((snapshot) => restoreAll(cluster, description, reports, snapshot)),
        );
      }),
      concatMap(() => {
        checkpointer?.markStart();
        this.phase = 'running';
        this.started.complete();
        checkpointer?.resume();
        return this.all((call) => call('start', this.controls()));
      }),
    );
  }

  private controls(): Controls {
    return {
      active: this.active,
      resting: this.holds > 0,
      stopping: this.stopping && !this.rebalancing,
    };
  }

  private applyControls(): void {
    if (this.phase !== 'running') return;
    this.all((call) => call('control', this.controls())).subscribe({
      error: (error) => this.fail(error),
    });
  }

  /** Holds the spouts and ticks until the result is called. */
  private hold(): () => void {
    this.holds++;
    this.applyControls();
    return () => {
      this.holds--;
      this.applyControls();
    };
  }

  private recover(): void {
    if (this.phase === 'closing' || this.phase === 'closed') return;
    this.phase = 'recovering';
    this.starting.unsubscribe();
    const steps = [
      defer(() => this.checkpointer!.interrupt()),
      this.cluster.shutdown(),
      defer(() => this.start()),
    ];
    this.starting = concat(...steps).subscribe({ error: (error) => this.fail(error) });
  }

  /** Every component has finished on every worker. */
  private finish(): void {
    const { checkpointer, taps, cluster } = this;
    if (!checkpointer && !cluster.settle && taps.writes.size === 0) return this.close('finished');
    const last = async (): Promise<boolean> => {
      await Promise.allSettled(taps.writes.keys());
      if ((await cluster.settle?.()) === false) return false;
      return (await checkpointer?.pause()) ?? true;
    };
    last().then(
      (stored) => stored && this.close('finished'),
      (error: unknown) => this.fail(error),
    );
  }

  private fail(error: unknown): void {
    // The first error is the cause. A failed clean-up still fails a run that had ended well.
    if (this.phase === 'closing' && typeof this.outcome === 'string') this.outcome = { error };
    this.close({ error });
  }

  private close(outcome: Outcome): void {
    if (this.outcome) return;
    this.outcome = outcome;
    this.phase = 'closing';
    this.starting.unsubscribe();
    this.started.complete();
    this.lifetime.unsubscribe();
    const { checkpointer } = this;
    const storeClosed = checkpointer?.close().catch((error: unknown) => this.fail(error));
    concat(this.cluster.shutdown(), storeClosed ?? EMPTY).subscribe({
      complete: () => this.conclude(),
    });
  }

  private conclude(): void {
    const outcome = this.outcome!;
    this.phase = 'closed';
    const heard = this.taps.close(typeof outcome === 'string' ? 'complete' : outcome);
    this.closed.next();
    if (typeof outcome === 'string') return this.settle.resolve();
    // An error that a subscriber has had is not also an unhandled rejection.
    if (heard) this.done.catch(() => {});
    this.settle.reject(outcome.error);
  }

  private pollMetrics(every: number): Observable<Metrics> {
    const sample = (): Observable<unknown> =>
      this.phase === 'running'
        ? this.all((call) => call('sample').pipe(tap((each) => this.ledger.add(each)))).pipe(
            catchError(() => EMPTY),
          )
        : of(undefined);
    const live = (every === Infinity ? NEVER : interval(every)).pipe(
      startWith(0),
      exhaustMap(sample),
      takeUntil(this.closed),
    );
    return concat(live, of(undefined)).pipe(
      map(() => this.snapshot()),
      share({ connector: () => new ReplaySubject(1) }),
    );
  }

  private snapshot(): Metrics {
    const { status, plan, cluster } = this;
    const time = Date.now();
    const checkpoint = this.checkpointer?.last;
    return {
      name: this.graph.name,
      status,
      time,
      uptime: time - this.startedAt,
      plan,
      ...this.ledger.report(),
      restarts: cluster.restarts,
      ...(checkpoint && { checkpoint }),
    };
  }
}
