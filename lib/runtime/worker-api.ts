import { map, of, tap, type Observable } from 'rxjs';
import type { WorkerSample } from './metrics.ts';
import type { TaskReport } from './running-task.ts';
import { pushTuples, restoreState, takeCut, takeEverything } from './saving.ts';
import type { Cut, SavedTuple, Snapshot } from './snapshot.ts';
import { SpoutTask } from './spout-task.ts';
import type { Placement, Worker } from './worker.ts';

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
  private readonly deliver: (tuple: SavedTuple) => void;
  private unfinished: readonly SavedTuple[] = [];
  private acks: (() => void)[] = [];
  private own: Cut | undefined;

  /** `deliver` takes a saved tuple that was on its way to the caller. */
  constructor(worker: Worker, deliver: (tuple: SavedTuple) => void) {
    this.worker = worker;
    this.deliver = deliver;
  }

  place(placement: Placement): Observable<TaskReport[]> {
    this.worker.ending.reset();
    return this.worker.place(placement);
  }

  /** Gives tasks what they held before. Every worker does this before any starts. */
  restore(snapshot: Snapshot, _traits: readonly string[]): void {
    restoreState(this.worker, snapshot);
    this.unfinished = snapshot.tuples;
  }

  start(controls: Controls): void {
    const { worker } = this;
    worker.flow.turn(() => pushTuples(worker, this.unfinished, this.deliver));
    this.unfinished = [];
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
    return (network?.cut(id, () => this.takeOwnCut()) ?? of([])).pipe(
      map((arriving) => {
        const own = this.own!;
        this.own = undefined;
        return arriving
          ? { ...own, tuples: [...own.tuples, ...arriving] }
          : { ...own, blockedBy: 'a link between workers' };
      }),
    );
  }

  /** Also called by the network, when word of a checkpoint comes from another worker first. */
  takeOwnCut(): void {
    this.own = takeCut(this.worker);
    this.acks.push(...this.worker.spouts.map(({ spout }) => spout.takeAcks()));
  }

  /** The last cut is stored, so the trees that had finished by then can be acked. */
  committed(): void {
    for (const ack of this.acks.splice(0)) ack();
  }

  /** The ids of the spout tasks that cannot go on from where they are on another worker. */
  rooted(): number[] {
    const stuck = this.worker.spouts.filter(
      (task) => !task.exit.ended && task.currentPosition() === undefined,
    );
    return stuck.map((task) => task.context.taskId);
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

  /** All that these tasks hold. The run must be at rest. */
  export(taskIds: readonly number[]): Snapshot {
    return takeEverything(taskIds.flatMap((taskId) => this.worker.tasks.get(taskId) ?? []));
  }

  /** Ends these tasks, which go on elsewhere. */
  evict(taskIds: readonly number[]): Observable<WorkerSample> {
    const { worker } = this;
    const sample = worker.sample();
    const leaving = taskIds.flatMap((taskId) => worker.tasks.get(taskId) ?? []);
    for (const taskId of taskIds) worker.tasks.delete(taskId);
    return worker.remove(leaving).pipe(map(() => sample));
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
