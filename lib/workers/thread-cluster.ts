import { catchError, defaultIfEmpty, defer, EMPTY, throwError, type Observable } from 'rxjs';
import { plan, type Parallelism, type Plan } from '../graph/plan.ts';
import { restoreAll, type Caller, type Cluster, type ClusterContext } from '../runtime/cluster.ts';
import { traitsOf, type TaskReport } from '../runtime/running-task.ts';
import { mergeSnapshots } from '../runtime/snapshot.ts';
import type { Placement } from '../runtime/worker.ts';
import { backoffAfter } from '../tuple/policy.ts';
import { answerOf, Crew, Gone, unlessGone } from './crew.ts';
import { Inquest } from './inquest.ts';
import {
  checkMovable,
  checkPlaceable,
  deathError,
  fedBy,
  pinned,
  placementOf,
  whyFatal,
} from './placement.ts';
import type { Member } from './member.ts';
import type { Platform } from './platform.ts';
import { watchRootReplay } from './root-replay.ts';

export interface ClusterOptions {
  /** How many threads to run on. Default: the topology's `workers`. */
  readonly workers?: number;
  /** How often workers may die in a row, each within a minute of the last. Default 10. */
  readonly maxRestarts?: number;
}

const BACKOFF = { backoff: 25 };
const LONGEST_BACKOFF = 2000;
/** Deaths further apart than this are not in a row. */
const STREAK_WINDOW = 60_000;

const range = (from: number, to: number): number[] =>
  Array.from({ length: Math.max(0, to - from + 1) }, (_, index) => from + index);

/** A run on threads: starts them, replaces those that die, and moves tasks between them. */
export class ThreadCluster implements Cluster {
  plan: Plan;
  placement: Placement;
  restarts = 0;
  readonly supervision = new Inquest();
  private readonly context: ClusterContext;
  private readonly platform: Platform;
  private readonly maxRestarts: number;
  private crew: Crew | undefined;
  private reports: TaskReport[] = [];
  /** The replacements under way, one after another. It never rejects. */
  private repairs: Promise<void> = Promise.resolve();
  private readonly missing = new Set<number>();
  private closing: Promise<unknown> = Promise.resolve();
  private streak = { deaths: 0, at: 0 };
  private epoch = 0;
  /** Tasks are between workers, where a death would lose them. */
  private moving = false;

  constructor(
    context: ClusterContext,
    platform: Platform,
    { workers, maxRestarts = 10 }: ClusterOptions,
  ) {
    checkPlaceable(context.graph);
    this.context = context;
    this.platform = platform;
    this.maxRestarts = maxRestarts;
    this.plan = plan(context.description, workers === undefined ? {} : { workers });
    this.placement = placementOf(this.plan);
  }

  callers(): ReadonlyMap<number, Caller> {
    const callers = this.crew?.callers() ?? [];
    return new Map([...callers].filter(([peer]) => !this.missing.has(peer))) as Map<number, Caller>;
  }

  launch(): Observable<TaskReport[]> {
    return defer(async () => {
      const crew: Crew = (this.crew = new Crew(this.context, this.platform, {
        died: (member, cause) => this.died(crew, member, cause),
        deadLettered: () => void (this.streak.deaths = 0),
        finished: () => this.context.finished(),
      }));
      if (this.restarts > 0) await this.backOff(crew);
      for (const member of await crew.hire(range(1, this.plan.workers.length))) crew.link(member);
      this.supervision.launched(crew);
      if (this.context.graph.components.some(({ config }) => config.from === 'root')) {
        watchRootReplay(crew, () => !this.moving && this.missing.size === 0);
      }
      return this.place(crew);
    }).pipe(
      catchError((error: unknown) => (error instanceof Gone ? EMPTY : throwError(() => error))),
    );
  }

  listen(): void {
    this.crew?.listen();
  }

  async settle(): Promise<boolean> {
    const { crew, epoch } = this;
    for (;;) {
      const { restarts } = this;
      await this.repairs;
      if (!crew || crew.disbanded || epoch !== this.epoch) return false;
      if (restarts !== this.restarts) continue;
      await crew.drain().catch(unlessGone);
      if (restarts === this.restarts && !crew.disbanded && epoch === this.epoch) return true;
    }
  }

  async rebalance(parallelism: Parallelism, rest: () => Promise<void>): Promise<void> {
    const crew = this.crew!;
    const rooted = (await crew.all((call) => call('rooted'))).flat();
    const wanted = pinned(plan(this.context.description, parallelism), this.placement, rooted);
    const placement = placementOf(wanted);
    const moving = this.reports.filter(
      ({ taskId }) => placement[taskId] !== this.placement[taskId],
    );
    const taskIds = moving.map(({ taskId }) => taskId);
    checkMovable(moving);
    const { restarts } = this;
    const newcomers = await crew.hire(range(this.plan.workers.length + 1, wanted.workers.length));
    try {
      await rest();
      await crew.all((call) => call('checkMovable', taskIds));
      if (restarts !== this.restarts) throw new Gone();
    } catch (error) {
      await crew.dismiss(newcomers);
      throw error;
    }
    this.moving = true;
    this.supervision.lift();
    try {
      const epoch = ++this.epoch;
      await crew.all((call) => call('freeze', epoch));
      await crew.drain();
      const evicted = await crew.all((call) => call('evict', taskIds));
      for (const { sample } of evicted) this.context.sampled(sample);
      this.context.changed(evicted.flatMap(({ changes }) => changes));
      this.plan = wanted;
      this.placement = placement;
      for (const member of newcomers) crew.link(member);
      await this.place(crew);
      await answerOf(
        restoreAll(
          this,
          this.context.description,
          this.reports,
          mergeSnapshots(evicted.map(({ snapshot }) => snapshot)),
        ),
      );
      await crew.all((call) => call('start', this.context.controls()));
      await this.release(crew, wanted.workers.length);
    } catch (error) {
      // There is no way back from here. A death has been dealt with already.
      if (!(error instanceof Gone)) this.context.failed(error);
      throw error;
    } finally {
      this.moving = false;
    }
  }

  shutdown(): Observable<unknown> {
    return defer(() => {
      this.missing.clear();
      return (this.closing = Promise.all([this.closing, this.crew?.disband()]).then(() => {}));
    });
  }

  private async place(crew: Crew): Promise<TaskReport[]> {
    return (this.reports = (
      await crew.all((call) => call('place', this.placement, this.epoch))
    ).flat());
  }

  /** Ends the workers past `count`, once what they had kept back has been acked. */
  private async release(crew: Crew, count: number): Promise<void> {
    const spare = [...crew.members.values()].filter(({ peer }) => peer > count);
    for (const { rpc } of spare) {
      while ((await answerOf(rpc.call('activity'))).busy.length > 0) await crew.wait(5);
    }
    if (spare.length > 0) await crew.drain();
    await crew.dismiss(spare);
    for (const { peer } of spare) await crew.all((call) => call('disconnect', peer));
  }

  private died(crew: Crew, { peer, trying }: Member, cause: unknown): void {
    const { context, streak } = this;
    const fail = (consequence: string): void =>
      context.failed(deathError(context.graph, peer, cause, consequence));
    streak.deaths = Date.now() - streak.at < STREAK_WINDOW ? streak.deaths + 1 : 1;
    streak.at = Date.now();
    if (streak.deaths > this.maxRestarts)
      return fail(
        `That makes ${streak.deaths} deaths in a row, and maxRestarts is ${this.maxRestarts}.`,
      );
    if (!context.checkpointed) {
      if (!context.running()) return fail('The run had not yet started.');
      const reason = this.moving
        ? 'Tasks were being moved.'
        : whyFatal(context.graph, this.tasksOn(peer), this.reports);
      if (reason)
        return fail(
          `${reason} Run with checkpoints (--state DIR, or the store option) to survive this.`,
        );
    }
    this.restarts++;
    const death = deathError(context.graph, peer, cause);
    context.logger.warn(
      `rxstorm: ${death.message} ${context.checkpointed ? 'Going back to the last checkpoint.' : 'Replacing it.'}`,
    );
    if (context.checkpointed) {
      this.supervision.died(death, trying, streak.deaths > 1);
      return context.recover();
    }
    this.missing.add(peer);
    context.replacing(true);
    crew.all((call) => call('peerDied', peer)).catch(unlessGone);
    this.repairs = this.repairs
      .then(() => this.replace(crew, peer, death))
      .catch(unlessGone)
      .catch((error: unknown) => context.failed(error));
  }

  private async replace(crew: Crew, peer: number, death: unknown): Promise<void> {
    await this.backOff(crew);
    const { context, placement } = this;
    const [member] = await crew.hire([peer]);
    const { rpc } = member!;
    const epoch = ++this.epoch;
    const fed = fedBy(context.graph, this.tasksOn(peer));
    // One that dies meanwhile has a replacement of its own to come.
    const samples = await crew.all((call) =>
      call('reopen', fed, placement, epoch).pipe(defaultIfEmpty(undefined)),
    );
    for (const sample of samples) if (sample) context.sampled(sample);
    crew.link(
      member!,
      [...this.missing].filter((other) => other !== peer),
      death,
    );
    rpc.tell('succeed', []);
    await answerOf(rpc.call('place', placement, epoch));
    await answerOf(rpc.call('restore', mergeSnapshots([]), traitsOf(this.reports), 0));
    const started = crew.all((call) =>
      call('start', context.controls()).pipe(defaultIfEmpty(undefined)),
    );
    this.missing.delete(peer);
    context.replacing(this.missing.size > 0);
    await started;
  }

  private tasksOn(peer: number): TaskReport[] {
    return this.reports.filter(({ taskId }) => this.placement[taskId] === peer);
  }

  private backOff(crew: Crew): Promise<unknown> {
    const delay = Math.min(LONGEST_BACKOFF, backoffAfter(Math.max(1, this.streak.deaths), BACKOFF));
    return crew.wait(delay);
  }
}
