import { Subscription } from 'rxjs';
import { BOOLEAN, FUNCTION, LIMIT, oneOf, type Rules } from '../errors/check.ts';
import { messageOf, show } from '../errors/show.ts';
import { StormError } from '../errors/storm-error.ts';
import { NO_KEY } from '../key/key.ts';
import { giveUp, isThenable } from '../tuple/dead-letter.ts';
import type { Sleeper, SpoutWatcher } from '../tuple/flow.ts';
import { nameIn, type Scope } from '../tuple/scope.ts';
import type { Sink } from '../tuple/sink.ts';
import type { TaskContext } from '../tuple/task.ts';
import { Tree, type TreeOwner } from '../tuple/tree.ts';
import { Pacer } from './pacer.ts';
import { openReader, PushReader, type BufferOptions, type SpoutSource } from './readers.ts';
import { END, isSource, UNREADABLE, WAIT, type Reader } from './source.ts';

export interface SpoutOptions<T> extends BufferOptions {
  /** How many trees may be open at once. Default 1000. */
  readonly maxPending?: number;
  /** Called once for each value whose whole tree is done. */
  readonly onAck?: (value: T) => unknown;
  /** Called instead of `onAck` for a value that was dead-lettered, or dropped by `overflow`. */
  readonly onFail?: (value: T, error: unknown) => unknown;
  /** Accepts that a crash loses in-memory state whose input this source has already acked. */
  readonly volatile?: boolean;
}

export const SPOUT_RULES: Rules<SpoutOptions<never>> = {
  maxPending: LIMIT,
  maxBuffered: ['an integer of 0 or more, or Infinity', (n) => n === 0 || LIMIT[1](n)],
  overflow: oneOf('error', 'dropOldest', 'dropNewest'),
  onAck: FUNCTION,
  onFail: FUNCTION,
  volatile: BOOLEAN,
};

/** What a topology's runtime adds to a spout. */
export interface SpoutHosting {
  /** Where the reader resumes. */
  readonly position?: unknown;
  /** Hold back acks for `takeAcks`, and stay open after the last tree. */
  readonly checkpointed: boolean;
  /** The task as the source should see it, to take its share. */
  readonly task: TaskContext;
  /** May throw to refuse the reader, before anything is read. */
  approve(reader: Reader<unknown>): void;
  opened(tree: Tree): void;
  closed(tree: Tree): void;
}

/** Whether the source forgets what the spout acks, so that state fed by it must not be lost. */
export function acknowledges<T>(source: SpoutSource<T>, options: SpoutOptions<T>): boolean {
  return options.onAck !== undefined || (isSource(source) && source.acknowledges === true);
}

export function volatileStateError(component: string, holder: string): StormError {
  const message = `it acks its source, but ${holder} keeps state only in memory, which a crash would lose for good. Run a topology with checkpoints, or accept that with { volatile: true } on either.`;
  return new StormError('VOLATILE_STATE', message, { component });
}

/** One spout task: reads while fewer than `maxPending` trees are open, and owns those trees. */
export class Spout<T> implements TreeOwner, Sleeper {
  woken = false;
  /** How many of its trees are open. */
  pending = 0;
  reader: Reader<T> | undefined;
  private readonly scope: Scope;
  private readonly name: string;
  private readonly options: SpoutOptions<T>;
  private readonly maxPending: number;
  private readonly out: Sink<T>;
  private readonly hosting: SpoutHosting | undefined;
  /** Outlasts the scope's if the input ends while stages below a stock operator are at work. */
  readonly lifetime = new Subscription();
  private pacer: Pacer | undefined;
  private watcher: SpoutWatcher | undefined;
  private acknowledging = false;
  /** Asynchronous calls of `onAck` and the like. They count against `maxPending`. */
  private calls = 0;
  private unacked: Tree[] = [];
  private active = true;
  private paused = false;
  private held = false;
  private stopping = false;
  private stalled = false;
  private ended = false;

  constructor(scope: Scope, options: SpoutOptions<T>, out: Sink<T>, hosting?: SpoutHosting) {
    this.scope = scope;
    this.name = nameIn(scope, 'spout');
    this.options = options;
    this.maxPending = options.maxPending ?? 1000;
    this.out = out;
    this.hosting = hosting;
    scope.lifetime.add(() =>
      this.ended ? scope.flow.adopt(this.lifetime) : this.lifetime.unsubscribe(),
    );
  }

  start(source: SpoutSource<T>): void {
    const { scope, lifetime, hosting, name } = this;
    const { flow, task } = scope;
    if (lifetime.closed) return;
    const wake = (): void => flow.wake(this);
    const fail = (error: unknown): void => (lifetime.closed ? undefined : scope.fail(error));
    const checkpointed = hosting?.checkpointed ?? false;
    const feed = {
      // In a pipe, each subscription reads the whole source, even inside a task.
      task: hosting?.task ?? { ...task.context, taskIndex: 0, taskCount: 1 },
      position: hosting?.position,
      checkpointed,
      lifetime,
      wake,
      drop: (value: unknown, reason?: string) => this.dropped(value as T, reason),
      fail,
    };
    let reader: Reader<T>;
    try {
      reader = openReader(source, feed, this.options, name);
      lifetime.add(() => this.close(reader));
      hosting?.approve(reader);
    } catch (error) {
      return scope.fail(error);
    }
    this.reader = reader;
    this.acknowledging = Boolean(this.options.onAck ?? this.options.onFail) || 'settle' in reader;
    // An array in a pipe is as synchronous as `from(array)`. An Observable goes on through a rest,
    // which would only fill its buffer.
    const paced = !(reader instanceof PushReader) && (hosting || !Array.isArray(source));
    if (paced) this.pacer = new Pacer(lifetime, wake, !hosting);
    this.watcher = flow.watchSpout?.({
      id: `${name}#${task.context.taskIndex}`,
      component: task.context.component,
      clocks: scope.clocks,
      partition: () => reader.partition,
      partitions: () => reader.partitions?.(),
      pause: (paused) => {
        this.paused = paused;
        if (!paused) flow.wake(this);
      },
      lifetime,
    });
    if (!this.active) reader.setActive?.(false);
    reader.start?.();
    wake();
  }

  setActive(active: boolean): void {
    if (active === this.active || this.stopping) return;
    this.active = active;
    this.reader?.setActive?.(active);
    this.scope.flow.wake(this);
  }

  /** Stops its reading, or lets it go on, without telling the source. */
  hold(held: boolean): void {
    this.held = held;
    if (!held) this.scope.flow.wake(this);
  }

  /** Ends the input early. What has been read, or buffered, is still processed. */
  stop(): void {
    if (this.stopping) return;
    this.active = this.stopping = true;
    this.reader?.drain?.();
    this.scope.flow.wake(this);
  }

  /** With checkpoints: the function that acks the trees finished so far, once state is stored. */
  takeAcks(): () => void {
    const trees = this.unacked;
    this.unacked = [];
    return () => trees.forEach((tree) => this.acknowledge(tree));
  }

  pump(): void {
    const { reader, out, pacer, lifetime, hosting, watcher } = this;
    if (!reader || this.ended || lifetime.closed) return;
    const { policy } = this.scope;
    // Trees that finish within this loop need not wake it.
    this.woken = true;
    while (this.active && this.pending + this.calls < this.maxPending && !lifetime.closed) {
      if (((this.paused || this.held) && !this.stopping) || pacer?.mustRest()) break;
      let value;
      try {
        value = this.stopping && !reader.drain ? END : reader.read();
      } catch (error) {
        this.scope.fail(error);
        return;
      }
      if (value === WAIT) {
        // What the watcher lets out may feed the source again.
        this.woken = false;
        watcher?.starved();
        this.setStalled(false);
        return watcher?.rested();
      }
      if (value === END) return this.end();
      const tree = new Tree(this, value === UNREADABLE ? reader.unreadable!.value : value, policy);
      tree.receipt = reader.receipt;
      this.pending++;
      hosting?.opened(tree);
      watcher?.opened(tree);
      if (value === UNREADABLE) {
        this.reject(tree, reader.unreadable!.error);
      } else {
        out.push(value as T, tree, NO_KEY);
        tree.release();
      }
    }
    this.woken = false;
    this.setStalled(this.pending >= this.maxPending || (!this.active && this.pending > 0));
    watcher?.rested();
  }

  done(tree: Tree): void {
    const { hosting } = this;
    this.pending--;
    hosting?.closed(tree);
    this.watcher?.closed(tree);
    if (this.acknowledging) {
      if (hosting?.checkpointed) this.unacked.push(tree);
      else this.acknowledge(tree);
    }
    if (!this.ended) this.scope.flow.wake(this);
    else this.closeIfDone();
  }

  private end(): void {
    this.ended = true;
    this.setStalled(false);
    this.watcher?.ended();
    // Closing first lets the end of the stream wait for a last commit.
    if (this.pending === 0) this.closeIfDone();
    this.out.end();
  }

  private closeIfDone(): void {
    this.watcher?.rested();
    if (this.pending === 0 && !this.hosting?.checkpointed) this.lifetime.unsubscribe();
  }

  private close(reader: Reader<T>): void {
    this.setStalled(false);
    this.callUser('closing the source', () => reader.close?.());
  }

  private setStalled(stalled: boolean): void {
    this.scope.flow.stalled += Number(stalled) - Number(this.stalled);
    this.stalled = stalled;
  }

  private reject(tree: Tree, error: unknown): void {
    const { scope } = this;
    const casualty = { bolt: this.name, input: tree.value, error, attempts: 1 };
    // The stream must not end before an asynchronous `deadLetter` has the record.
    let release: (() => void) | undefined;
    let done = false;
    giveUp(scope, tree, scope.policy, casualty, () => {
      done = true;
      tree.release();
      release?.();
    });
    if (done) return;
    const posted = new Promise<void>((resolve) => (release = resolve));
    scope.flow.waitFor(posted);
    this.lifetime.add(release);
    void posted.then(() => this.lifetime.remove(release!));
  }

  private acknowledge({ value, failure, receipt }: Tree): void {
    const { onAck, onFail } = this.options;
    const { reader } = this;
    if (reader?.settle && !this.lifetime.closed) {
      this.callUser('acking the source', () => reader.settle!(receipt, failure));
    }
    if (failure) this.callUser('onFail', () => onFail?.(value as T, failure.error));
    else if (onAck) this.callUser('onAck', () => onAck(value as T));
  }

  private dropped(value: T, reason = 'maxBuffered values were waiting'): void {
    this.scope.task.host.count('dropped');
    const { onFail } = this.options;
    if (!onFail) return;
    const message = `${show(value)} was dropped, because ${reason}.`;
    const error = new StormError('DROPPED', message, { component: this.name, value });
    this.callUser('onFail', () => onFail(value, error));
  }

  private callUser(what: string, call: () => unknown): void {
    const { flow, fail } = this.scope;
    const refuse = (cause: unknown): void => {
      const message = `${what} failed: ${messageOf(cause)}`;
      fail(new StormError('SPOUT_FAILED', message, { component: this.name, cause }));
    };
    try {
      const result = call();
      if (!isThenable(result)) return;
      this.calls++;
      const returned = (): void => {
        this.calls--;
        flow.wake(this);
      };
      flow.waitFor(result.then(returned, refuse));
    } catch (cause) {
      refuse(cause);
    }
  }
}
