import { map, of, tap, type Observable } from 'rxjs';
import { upstreamOf } from '../graph/graph.ts';
import { watchEventTime } from '../time/progress.ts';
import type { Tree } from '../tuple/tree.ts';
import type { WorkerSample } from './metrics.ts';
import type { TaskReport, Traits } from './running-task.ts';
import { detach, pushTuples, restoreState, takeCut } from './saving.ts';
import type { Cut, SavedTuple, Snapshot } from './snapshot.ts';
import { SpoutTask } from './spout-task.ts';
import type { Placement, Worker } from './worker.ts';

const RESTORED = 'restored';

/** What the coordinator wants of the spouts. */
export interface Controls {
  /** They may read. */
  readonly active: boolean;
  /** Ticks wait too, because the run is being brought to rest. */
  readonly resting: boolean;
  /** Their input is to end now. */
  readonly stopping: boolean;
}

/**
 * All that the coordinator asks of a worker. Arguments and results are plain data, so a call is the
 * same on the calling thread and across threads. A result that takes time is an Observable.
 */
export class WorkerApi {
  protected readonly worker: Worker;
  private unfinished: readonly SavedTuple[] = [];
  private acks: (() => void)[] = [];
  private own: Cut | undefined;

  constructor(worker: Worker) {
    this.worker = worker;
  }

  /** Builds the tasks that `placement` adds here. What they emit waits for `start`. */
  place(placement: Placement): Observable<TaskReport[]> {
    this.worker.freeze();
    return this.worker.place(placement);
  }

  /**
   * Gives tasks what they held before. Every worker does this before any starts. `withTuples` is the
   * number of workers that get unfinished tuples, which event time must wait for.
   */
  restore(snapshot: Snapshot, traits: Traits, withTuples: number): void {
    const { flow, graph } = this.worker;
    const timed = traits.get('eventTime');
    if (timed) {
      const inputs = graph.edges.filter(({ to }) => timed.has(to));
      flow.beforeEventTime = upstreamOf(graph, inputs).map(({ id }) => id);
      const progress = watchEventTime(flow);
      const holds = Array.from({ length: withTuples }, () => progress.hold());
      if (withTuples > 0) flow.listen(RESTORED, () => holds.pop()?.());
    }
    restoreState(this.worker, snapshot);
    this.unfinished = snapshot.tuples;
  }

  start(controls: Controls): void {
    const { worker, unfinished } = this;
    let open = unfinished.length;
    const done = (): void => {
      if (--open === 0) worker.flow.broadcast(RESTORED, undefined);
    };
    this.unfinished = [];
    worker.flow.turn(() => {
      worker.thaw();
      pushTuples(worker, unfinished, { done });
    });
    worker.network?.open();
    this.control({ ...controls, stopping: false });
    for (const task of worker.spouts) task.start();
    if (controls.stopping) this.control(controls);
    worker.flow.turn(() => worker.ending.start());
  }

  control({ active, resting, stopping }: Controls): void {
    const { worker } = this;
    worker.flow.suspending = stopping && worker.checkpointed;
    worker.flow.turn(() => {
      for (const bolt of worker.bolts) bolt.setTicking(!resting);
      for (const { spout } of worker.spouts) {
        if (stopping) spout.stop();
        else spout.setActive(active && !resting);
      }
    });
  }

  sample(): WorkerSample {
    return this.worker.sample();
  }

  /** This worker's part of the checkpoint `id`. */
  cut(id: number): Observable<Cut> {
    const { network } = this.worker;
    if (!network) this.takeOwnCut();
    return (network?.cut(id) ?? of([])).pipe(
      map((arriving) => {
        const own = this.own!;
        this.own = undefined;
        return arriving
          ? { ...own, tuples: [...own.tuples, ...arriving] }
          : { ...own, blockedBy: 'a link between workers' };
      }),
    );
  }

  protected takeOwnCut(): void {
    const trees: Tree[] = [];
    // The tasks go on, and may change their state in place, before this is stored.
    this.own = detach(takeCut(this.worker, trees));
    this.own.tuples.forEach((tuple, index) => this.worker.network?.label?.(tuple, trees[index]!));
    this.acks.push(...this.worker.spouts.map(({ spout }) => spout.takeAcks()));
  }

  /** The last cut is stored, so the trees that had finished by then can be acked. */
  committed(): void {
    for (const ack of this.acks.splice(0)) ack();
  }

  /** What still holds tuples, and a count that stands still once nothing does anywhere. */
  activity(): { busy: string[]; jobs: number; traffic: number } {
    const { tasks, network, flow } = this.worker;
    const busy = [...tasks.values()].filter(
      (task) => task.host.pending > 0 || (task instanceof SpoutTask && task.spout.pending > 0),
    );
    const ids = busy.map((task) => task.component.id);
    if (ids.length === 0 && (flow.jobs > 0 || network?.idle() === false))
      ids.push('a link between workers');
    return { busy: [...new Set(ids)], jobs: flow.jobs, traffic: network?.traffic() ?? 0 };
  }

  /** Ends everything, and gives the final figures once the clean-up is over. */
  dispose(): Observable<WorkerSample> {
    const { worker } = this;
    worker.flow.lifetime.unsubscribe();
    return worker.remove([...worker.tasks.values()]).pipe(
      map(() => worker.sample()),
      tap(() => worker.tasks.clear()),
    );
  }
}
