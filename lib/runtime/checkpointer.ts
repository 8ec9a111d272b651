import { firstValueFrom, Subscription, timer } from 'rxjs';
import { StormError } from '../errors/storm-error.ts';
import type { Description } from '../graph/description.ts';
import { keyId, toKey } from '../key/key.ts';
import type { Logger } from '../tuple/task.ts';
import { Journal } from './journal.ts';
import type { CheckpointMetrics } from './metrics.ts';
import { manifestOf, progressRecord, readRecords } from './records.ts';
import type { AskAll } from './rest.ts';
import type { TaskReport } from './running-task.ts';
import { mergeSnapshots, type SavedPosition, type SavedState, type Snapshot } from './snapshot.ts';
import type { Store, StoreRecord } from './store.ts';

/** A cluster's say in checkpoints, while it looks for a tuple that kills workers. */
export interface Supervision {
  /** Checkpoints are to follow one another closely, whatever the interval. */
  readonly hurried: boolean;
  beforeCut(): Promise<void>;
  afterCut(stored: boolean): void;
}

export interface CheckpointContext {
  readonly supervision: Supervision | undefined;
  readonly description: Description;
  readonly logger: Logger;
  readonly all: AskAll;
  /** Holds the spouts until the result is called. */
  hold(): () => void;
  /** Resolves once `onOutput` has finished with all that it has been given. Absent if it has. */
  written(): Promise<unknown> | undefined;
  stored(positions: readonly SavedPosition[]): void;
  failed(error: unknown): void;
}

type Outcome = 'stored' | 'void' | { blockedBy: string };

/** How long the spouts are held for tuples that cannot be saved to finish, and how often to look. */
const HOLD = 500;
const RETRY = 20;
const SLOW_OUTPUT = 30_000;
const HURRIED_INTERVAL = 10;

/**
 * Takes a checkpoint at every interval: a cut from each worker, one commit, and only then the acks.
 * Nothing stops for it, because unfinished tuples are saved with the state. Only where some cannot
 * be are the spouts held, briefly, for those to finish.
 */
export class Checkpointer {
  last: CheckpointMetrics | undefined;
  private readonly store: Store;
  private readonly usualInterval: number;
  private readonly context: CheckpointContext;
  private opening: Promise<void> | undefined;
  /** The work on the store that is under way. It never rejects. */
  private turn: Promise<unknown> = Promise.resolve();
  private alarm = Subscription.EMPTY;
  /** Changes whenever checkpoints under way become void: the workers that gave them are gone. */
  private epoch = 0;
  private scheduled = false;
  private nextId = 1;
  private journal = new Journal();
  private storedProgress = '';
  private misses = 0;
  /** The store had no checkpoint. */
  private blank = false;

  constructor(store: Store, interval: number, context: CheckpointContext) {
    this.store = store;
    this.usualInterval = interval;
    this.context = context;
  }

  private get interval(): number {
    const { usualInterval, context } = this;
    return context.supervision?.hurried ? Math.min(usualInterval, HURRIED_INTERVAL) : usualInterval;
  }

  /** The last checkpoint, fitted to the tasks that were built. */
  load(reports: readonly TaskReport[]): Promise<Snapshot> {
    return this.exclusively(async () => {
      await (this.opening ??= this.store.open());
      const manifest = manifestOf(this.context.description, reports);
      const { snapshot, migration } = readRecords(await this.store.load(), manifest);
      if (migration.length > 0) await this.store.commit(migration);
      this.blank = snapshot.positions.length === 0;
      return snapshot;
    });
  }

  include(changes: readonly SavedState[]): void {
    this.journal.add(changes);
  }

  /**
   * On an empty store, holds the spouts for a first checkpoint. Where a source such as a followed
   * log begins depends on when it is opened, so a restart must be told where that was.
   */
  markStart(): void {
    if (!this.blank || this.interval === Infinity) return;
    const { epoch, context } = this;
    const release = context.hold();
    this.exclusively(async () => epoch === this.epoch && this.checkpoint()).then(
      release,
      (error: unknown) => context.failed(error),
    );
  }

  resume(): void {
    this.scheduled = true;
    this.schedule(this.interval);
  }

  /** Takes one more checkpoint, of a run that is at rest, then none until `resume`. False if a recovery overtook it. */
  pause(): Promise<boolean> {
    this.unschedule();
    const { epoch } = this;
    return this.exclusively(async () => {
      const result = epoch === this.epoch ? await this.checkpoint() : 'void';
      if (typeof result === 'string') return result === 'stored';
      const message =
        'it holds tuples that cannot be saved and will never finish, so the last checkpoint cannot be taken. Ack or fail every tuple.';
      throw new StormError('UNSAVABLE_STATE', message, { component: result.blockedBy });
    });
  }

  /** Voids what is under way, short of a commit that has begun, and waits for that. */
  interrupt(): Promise<unknown> {
    this.unschedule();
    this.epoch++;
    this.journal = new Journal();
    this.storedProgress = '';
    this.abandon();
    return this.turn;
  }

  async close(): Promise<void> {
    await this.interrupt();
    await this.opening?.then(
      () => this.store.close(),
      () => {},
    );
  }

  private abandon = (): void => {};

  private unschedule(): void {
    this.scheduled = false;
    this.alarm.unsubscribe();
  }

  private schedule(delay: number): void {
    this.alarm.unsubscribe();
    if (!this.scheduled || delay === Infinity) return;
    this.alarm = timer(delay).subscribe(() => {
      const { epoch } = this;
      const start = Date.now();
      this.exclusively(async () => epoch === this.epoch && this.insist()).then(
        // However slow the store is, the run gets at least half of each interval.
        () =>
          epoch === this.epoch &&
          this.schedule(Math.max(this.interval / 2, this.interval - (Date.now() - start))),
        (error: unknown) => this.context.failed(error),
      );
    });
  }

  private exclusively<R>(work: () => Promise<R>): Promise<R> {
    const result = this.turn.then(work);
    this.turn = result.catch(() => {});
    return result;
  }

  private async insist(): Promise<void> {
    let result = await this.checkpoint();
    // After each miss the spouts are held half as often, so one stuck tuple costs little.
    if (typeof result === 'object' && Number.isInteger(Math.log2(++this.misses))) {
      const release = this.context.hold();
      const { epoch } = this;
      try {
        for (
          const end = Date.now() + HOLD * Math.log2(this.misses * 2);
          typeof result === 'object' && Date.now() < end;
        ) {
          await firstValueFrom(timer(RETRY));
          result = epoch === this.epoch ? await this.checkpoint() : 'void';
        }
      } finally {
        release();
      }
      if (typeof result === 'object') {
        this.context.logger.warn(
          `rxstorm: no checkpoint yet, because ${result.blockedBy} holds tuples that cannot be saved: those of a hand-written bolt, or values that cannot be cloned. It is taken once they finish or time out.`,
        );
      }
    }
    if (result === 'stored') this.misses = 0;
  }

  private async checkpoint(): Promise<Outcome> {
    const { epoch } = this;
    const { supervision } = this.context;
    if (!supervision?.hurried) return this.cutAndStore();
    await this.unlessInterrupted(supervision.beforeCut());
    const outcome = epoch === this.epoch ? await this.cutAndStore() : 'void';
    if (outcome !== 'void') supervision.afterCut(outcome === 'stored');
    return outcome;
  }

  private async cutAndStore(): Promise<Outcome> {
    const { context, epoch } = this;
    const start = performance.now();
    const id = this.nextId++;
    const cuts = await this.unlessInterrupted(
      firstValueFrom(
        context.all((call) => call('cut', id)),
        { defaultValue: undefined },
      ),
    );
    if (!cuts || epoch !== this.epoch) return 'void';
    const snapshot = mergeSnapshots(cuts);
    this.journal.add(snapshot.state);
    const blockedBy = cuts.find((cut) => cut.blockedBy)?.blockedBy;
    if (blockedBy) return { blockedBy };
    const changes = this.journal.take();
    const progress = progressRecord(snapshot);
    const summary = snapshot.tuples.length === 0 ? summarise(snapshot.positions) : '';
    if (changes.length > 0 || summary === '' || summary !== this.storedProgress) {
      await this.commit([...changes, progress], epoch);
      if (epoch !== this.epoch) return 'void';
      this.storedProgress = summary;
    }
    context.stored(snapshot.positions);
    this.last = {
      count: (this.last?.count ?? 0) + 1,
      time: Date.now(),
      duration: performance.now() - start,
      changedKeys: snapshot.state.reduce((sum, { keys }) => sum + keys.length, 0),
    };
    await this.unlessInterrupted(
      firstValueFrom(
        context.all((call) => call('committed')),
        { defaultValue: undefined },
      ),
    );
    return epoch === this.epoch ? 'stored' : 'void';
  }

  /** Outputs from before the cut are never made again, so they must be written before it is. */
  private async commit(records: StoreRecord[], epoch: number): Promise<void> {
    const written = this.context.written();
    if (written) {
      const warning = timer(SLOW_OUTPUT).subscribe(() => {
        this.context.logger.warn('rxstorm: checkpoints are waiting for outputs to be written.');
      });
      await this.unlessInterrupted(written);
      warning.unsubscribe();
    }
    if (epoch === this.epoch) await this.store.commit(records);
  }

  private unlessInterrupted<R>(work: Promise<R>): Promise<R | undefined> {
    return new Promise((resolve, reject) => {
      this.abandon = () => resolve(undefined);
      work.then(resolve, reject);
    });
  }
}

/** Equal for equal positions, so that an idle run writes nothing. Empty where it cannot tell. */
function summarise(positions: readonly SavedPosition[]): string {
  try {
    return keyId(toKey(positions));
  } catch {
    return '';
  }
}
