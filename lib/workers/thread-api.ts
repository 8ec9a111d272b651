import { concatMap, filter, interval, map, Observable, startWith, take, takeUntil } from 'rxjs';
import type { BoltTask } from '../runtime/bolt-task.ts';
import type { WorkerSample } from '../runtime/metrics.ts';
import { fromPortable } from '../runtime/portable.ts';
import type { RunningTask, TaskReport, Traits } from '../runtime/running-task.ts';
import { takeChanges, takeEverything } from '../runtime/saving.ts';
import type { SavedState, Snapshot } from '../runtime/snapshot.ts';
import { SpoutTask } from '../runtime/spout-task.ts';
import { WorkerApi } from '../runtime/worker-api.ts';
import type { Placement, Worker } from '../runtime/worker.ts';
import { Mesh } from './mesh.ts';
import type { Port, Soon } from './platform.ts';
import type { Standing } from './remand.ts';

const POLL = 5;

/** What the coordinator asks of a worker that has others beside it. */
export class ThreadApi extends WorkerApi {
  protected readonly mesh: Mesh;

  constructor(worker: Worker, soon: Soon) {
    super(worker);
    this.mesh = worker.network = new Mesh(worker, soon);
    this.mesh.onCut = () => this.takeOwnCut();
  }

  connect(peer: number, port: Port | undefined, death?: unknown): void {
    this.mesh.connect(peer, port, fromPortable(death));
  }

  disconnect(peer: number): void {
    this.mesh.disconnect(peer);
  }

  override place(placement: Placement, epoch = 0): Observable<TaskReport[]> {
    this.mesh.epoch = epoch;
    this.mesh.forgetDestinations();
    return super.place(placement);
  }

  override restore(snapshot: Snapshot, traits: Traits, withTuples: number): void {
    if (traits.has('batch')) this.mesh.shareStalls();
    super.restore(snapshot, traits, withTuples);
  }

  peerDied(peer: number): void {
    this.mesh.links.get(peer)?.expectNoAnswers();
  }

  succeed(): void {
    this.mesh.succeed();
  }

  recess(): Observable<Standing | undefined> {
    return this.mesh.gates.recess();
  }

  proceed(busy: boolean): void {
    this.mesh.gates.proceed(busy);
  }

  lift(): void {
    this.mesh.gates.lift();
  }

  transit(): ReturnType<Mesh['transit']> {
    return this.mesh.transit();
  }

  /**
   * Replay from the root holds back the end of input while any bolt may yet fail a tree, and counts
   * what is on other workers as such. These three let it end once only stock operators hold tuples.
   */
  rootReplay(): { waiting: boolean; working: boolean } {
    const { spouts } = this.worker;
    return {
      waiting: spouts.some(({ holdsEnd, exit }) => holdsEnd && !exit.ended),
      working: this.mesh.working(),
    };
  }

  seal(): void {
    for (const link of this.mesh.links.values()) link.seal();
  }

  endRootReplay(): void {
    const { flow } = this.worker;
    const unacked = this.mesh.unacked();
    flow.jobs -= unacked;
    flow.turn();
    flow.jobs += unacked;
  }

  /** The ids of the spout tasks that cannot go on from where they are on another worker. */
  rooted(): number[] {
    const stuck = this.worker.spouts.filter(
      (task) => !task.exit.ended && task.currentPosition() === undefined,
    );
    return stuck.map((task) => task.context.taskId);
  }

  /** Throws if these tasks hold something that cannot move. */
  checkMovable(taskIds: readonly number[]): void {
    structuredClone(takeEverything(this.tasks(taskIds)));
  }

  /** Keeps back all that is emitted from now on, as a timer in a window may do at any time. */
  freeze(epoch: number): void {
    this.mesh.epoch = epoch;
    this.worker.freeze();
  }

  /** Ends these tasks once they hold no tuples, and gives all that they held. */
  evict(
    taskIds: readonly number[],
  ): Observable<{ snapshot: Snapshot; changes: SavedState[]; sample: WorkerSample }> {
    const { worker } = this;
    const leaving = this.tasks(taskIds);
    const disposed = new Observable<void>((subscriber) => {
      const notify = (): void => subscriber.next();
      worker.flow.lifetime.add(notify);
      return () => worker.flow.lifetime.remove(notify);
    });
    return interval(POLL).pipe(
      startWith(0),
      takeUntil(disposed),
      filter(() => leaving.every(isStill)),
      take(1),
      concatMap(() => {
        const result = {
          snapshot: structuredClone(takeEverything(leaving)),
          // Their next worker records only what changes there.
          changes: worker.checkpointed ? structuredClone(takeChanges(leaving)) : [],
          sample: worker.sample(),
        };
        for (const taskId of taskIds) worker.tasks.delete(taskId);
        return worker.remove(leaving).pipe(map(() => result));
      }),
    );
  }

  /**
   * A worker has died, and its replacement will send again what it had not acked. Only running those
   * tuples tells how their trees end, so the tasks of `fed` whose input has ended finish their work
   * and give way to new ones. They keep no state, or the run would have failed. `start` must follow.
   */
  reopen(fed: readonly string[], placement: Placement, epoch: number): Observable<WorkerSample> {
    const { worker, mesh } = this;
    this.freeze(epoch);
    const ended = worker.bolts.filter((task) => task.inputEnded && fed.includes(task.component.id));
    return this.evict(ended.map(({ context }) => context.taskId)).pipe(
      concatMap(({ sample }) => {
        mesh.forgetDestinations();
        return worker.place(placement, true).pipe(map(() => sample));
      }),
    );
  }

  private tasks(taskIds: readonly number[]): RunningTask[] {
    return taskIds.flatMap((taskId) => this.worker.tasks.get(taskId) ?? []);
  }
}

function isStill(task: RunningTask): boolean {
  if (task instanceof SpoutTask) return task.spout.pending === 0;
  return task.host.pending === 0 && (task.exit.ended || !(task as BoltTask).inputEnded);
}
