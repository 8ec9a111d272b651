import type { CallContext } from '../bolt/call-context.ts';
import { ExecuteHandler, type Outputs } from '../bolt/execute.ts';
import { Runner, type Handler } from '../bolt/runner.ts';
import { StormError } from '../errors/storm-error.ts';
import type { Key } from '../key/key.ts';
import { KeyedState, type Cell } from '../state/keyed-state.ts';
import type { Policy } from '../tuple/policy.ts';
import type { Scope } from '../tuple/scope.ts';
import type { Sink } from '../tuple/sink.ts';
import type { Tree } from '../tuple/tree.ts';
import { Agenda } from './agenda.ts';
import { emitter } from './emitter.ts';
import { Flushed } from './flushed.ts';
import { takesKeyless } from './keyless.ts';
import { ResultTrees } from './result-trees.ts';
import { SavedWatermark } from './saved-watermark.ts';
import { EventTime, ProcessingTime, type EventTimeParts, type Keeper, type Time } from './time.ts';
import { showTime } from './timestamp.ts';
import type { Entry, Publish, Windowing } from './windowing.ts';

export interface TimedParts<In, E extends Entry, Result, Out> {
  readonly name: string;
  readonly volatile: boolean;
  readonly windowing: Windowing<In, E, Result>;
  readonly emit: (result: Result) => Out | undefined;
  /** Absent on processing time. */
  readonly eventTime: EventTimeParts<In> | undefined;
  readonly late: ((value: In, context: CallContext) => Outputs<Out>) | undefined;
}

/**
 * One task of a window or join. A value is acked once it is in the state, so nothing waits for a
 * window to close. The end of input passes through three stages: values, late values, results.
 */
export class TimedBolt<In, E extends Entry, Result, Out> implements Handler<In, Out>, Keeper {
  readonly input: Sink<In>;
  /** All that ends at or before this time has been emitted. */
  watermark = -Infinity;
  readonly trees: ResultTrees;
  private readonly scope: Scope;
  private readonly windowing: Windowing<In, E, Result>;
  private readonly state: KeyedState<E>;
  private readonly saved: SavedWatermark;
  /** Absent on processing time, where no value is late. */
  private readonly flushed: Flushed | undefined;
  /** A cell may be here at several times. Only the one that its entry names counts. */
  private readonly agenda = new Agenda<Cell<E>>();
  private readonly time: Time<In>;
  private readonly results: Sink<Result>;
  private readonly late: Sink<In> | undefined;
  /** In a pipe, `replay` comes before the bolt, and only the input's trees know of it. */
  private policy: Policy;

  constructor(scope: Scope, id: string, parts: TimedParts<In, E, Result, Out>, out: Sink<Out>) {
    const { name, volatile, windowing, emit, eventTime, late } = parts;
    this.scope = scope;
    this.windowing = windowing;
    this.policy = scope.policy;
    const shape = `${eventTime ? 'event' : 'processing'} time, ${windowing.shape}`;
    this.saved = new SavedWatermark(scope, parts, shape, (watermark) => {
      this.watermark = watermark;
    });
    this.state = new KeyedState(scope, { name, volatile, onRestore: (cell) => this.adopt(cell) });
    this.flushed =
      eventTime &&
      new Flushed(scope, parts, (time) => windowing.isLate(undefined, time, this.watermark));
    this.trees = new ResultTrees(scope, id, windowing);
    const finish = (result: Result): Out | undefined => emit(windowing.finish!(result));
    const results = (this.results = emitter(scope, name, windowing.finish ? finish : emit, out));
    const lateOut: Sink<Out> = { push: (...tuple) => out.push(...tuple), end: () => results.end() };
    const lateHandler = late && new ExecuteHandler(late, scope.task.context, lateOut);
    this.late = lateHandler && new Runner(scope, name, 1, lateHandler, lateOut);
    this.input = new Runner(scope, name, 1, this, out);
    this.time = eventTime
      ? new EventTime(scope, id, eventTime, windowing, this)
      : new ProcessingTime(scope, windowing, this);
  }

  get due(): number {
    return this.agenda.first;
  }

  attempt(value: In, tree: Tree, key: Key): undefined {
    if (typeof key === 'symbol' && !takesKeyless(value, key)) return;
    const { windowing, state } = this;
    if (this.policy !== tree.policy) this.policy = tree.policy;
    const time = this.time.of(value);
    let cell = state.get(key);
    if (
      (time < this.watermark && windowing.isLate(cell?.state, time, this.watermark)) ||
      this.flushed?.covers(key, time)
    ) {
      this.time.saw(time, tree);
      this.setAside(value, time, tree, key);
      return;
    }
    const entry = cell === undefined ? windowing.create() : cell.state;
    const due = windowing.add(entry, value, time, key, this.publish);
    if (cell === undefined) {
      cell = state.add(key, entry);
      this.saved.set(this.watermark);
    } else {
      state.touch(cell);
    }
    if (due < entry.due) {
      this.agenda.add((entry.due = due), cell);
      this.time.expect(due);
    }
    this.time.saw(time, tree);
    this.trees.throttle(tree);
  }

  advance(time: number): void {
    const watermark = this.windowing.floor(time);
    if (watermark > this.watermark) {
      this.saved.set((this.watermark = watermark));
      this.flushed?.onWatermark();
    }
    this.closeUpTo(this.watermark);
  }

  end(): void {
    this.time.stop();
    if (!this.scope.flow.suspending) this.flush();
    this.trees.end();
    (this.late ?? this.results).end();
  }

  /** Emits all that is open. The watermark stays: it holds for other tasks and later runs too. */
  private flush(): void {
    let last = -Infinity;
    this.flushed?.prune();
    for (const { key, state } of this.state.cells()) {
      const horizon = this.windowing.horizon(state);
      this.flushed?.add(key, horizon);
      last = Math.max(last, horizon);
    }
    this.closeUpTo(last);
  }

  private closeUpTo(time: number): void {
    const { agenda, state, windowing, scope } = this;
    while (agenda.first <= time && !scope.lifetime.closed) {
      const due = agenda.first;
      for (const cell of agenda.takeFirst()) {
        const entry = cell.state;
        if (entry.due !== due) continue;
        entry.due = windowing.close(entry, due, cell.key, this.publish);
        if (entry.due === Infinity) {
          state.delete(cell);
        } else {
          state.touch(cell);
          agenda.add(entry.due, cell);
        }
      }
    }
  }

  private readonly publish: Publish<Result> = (result, key, time) => {
    const tree = this.trees.open(result, time, this.policy);
    this.results.push(result, tree, key);
    tree.release();
  };

  private setAside(value: In, time: number, tree: Tree, key: Key): void {
    this.scope.task.host.count('late');
    if (this.late) return this.late.push(value, tree, key);
    const closed = Math.max(this.watermark, this.flushed?.until(key) ?? -Infinity);
    const message = `it is late: its time is ${showTime(time)}, and results up to ${showTime(closed)} are out. Raise the lag option to wait for such values, or take them with the late option.`;
    throw new StormError('LATE_VALUE', message, { value, permanent: true });
  }

  private adopt(cell: Cell<E>): void {
    this.windowing.adopt(cell.state);
    this.agenda.add(cell.state.due, cell);
    this.time.expect(cell.state.due);
  }
}
