import { replaySink } from '../bolt/replay.ts';
import { check } from '../errors/check.ts';
import { show } from '../errors/show.ts';
import { StormError } from '../errors/storm-error.ts';
import type { InputComponent, SpoutComponent } from '../graph/graph.ts';
import { SPOUT_SOURCE, type SpoutSource } from '../spout/readers.ts';
import { isSource, type Reader } from '../spout/source.ts';
import { acknowledges, Spout, type SpoutHosting } from '../spout/spout.ts';
import { fanOut } from '../tuple/sink.ts';
import type { TaskContext } from '../tuple/task.ts';
import type { Tree } from '../tuple/tree.ts';
import type { Emitter } from './exit.ts';
import type { TaskSample } from './metrics.ts';
import { RunningTask, type Site, type TaskReport } from './running-task.ts';

/** One tree in this many is timed from emit to ack, once there are enough samples. */
const TIMED_ONE_IN = 64;

export function sharedSourceError(component: string, source: unknown): StormError {
  const message = `several tasks were given the same source, ${show(source)}, so each value would be read by all or by any. Use one task, an array, a connector, or a function that makes each task's own share.`;
  return new StormError('SHARED_SOURCE', message, { component });
}

export class SpoutTask
  extends RunningTask<SpoutComponent | InputComponent>
  implements SpoutHosting
{
  readonly checkpointed: boolean;
  /** Where its reader starts. */
  position: unknown;
  /** Its source had ended before the task came to this worker. */
  exhausted = false;
  /** Its source has ended, but replay from the root may yet have to run a tree again. */
  holdsEnd = false;
  task!: TaskContext;
  spout!: Spout<unknown>;
  source!: SpoutSource<unknown>;
  /** The source is this task's alone, rather than one that the tasks divide. */
  exclusive = false;
  private readonly given: SpoutComponent['source'];
  private started = false;
  /** Its own records that have been dead-lettered in full. */
  private rejected = 0;

  constructor(
    site: Site,
    component: SpoutComponent | InputComponent,
    taskIndex: number,
    emitter: Emitter,
    source: SpoutComponent['source'],
  ) {
    super(site, component, taskIndex, emitter);
    this.checkpointed = site.checkpointed;
    this.given = source;
  }

  build(): void {
    this.resolveSource();
    this.exit.mayEnd = () => !this.rejecting;
    const scope = this.scope();
    const noteEnd = { push(): void {}, end: (): void => void (this.holdsEnd = true) };
    const fromRoot = scope.policy.from === 'root';
    const out = fromRoot
      ? fanOut([noteEnd, replaySink(scope, scope.policy, this.exit)])
      : this.exit;
    this.spout = new Spout(scope, this.component.config, out, this);
    this.lifetime.add(this.spout.lifetime);
  }

  /** An unreadable record is on its way to `deadLetter`, and the position is already past it. */
  get rejecting(): boolean {
    return this.meter.deadLettered > this.rejected;
  }

  start(): void {
    if (this.started) return;
    this.started = true;
    if (this.exhausted) this.exit.end();
    else this.spout.start(this.source);
  }

  /** Where a new reader would go on from, or undefined if the source cannot tell. */
  currentPosition(): unknown {
    const { reader } = this.spout;
    return reader ? reader.position?.() : this.position;
  }

  approve(reader: Reader<unknown>): void {
    const { config } = this.component;
    if (
      !this.checkpointed ||
      reader.position ||
      config.volatile ||
      acknowledges(this.source, config)
    )
      return;
    const message =
      'its source cannot rewind, so a resumed run would read its values twice or miss some. Use an array, a connector or an input spout; or, if the source only ever gives new values, mark the spout { volatile: true }.';
    throw new StormError('CANNOT_REWIND', message, { component: this.component.id });
  }

  opened(tree: Tree): void {
    if (this.meter.received++ % TIMED_ONE_IN === 0 || this.meter.hungry)
      this.site.pulse((tree.startedAt = performance.now()));
  }

  closed(tree: Tree): void {
    const { meter } = this;
    if (!tree.failure) meter.acked++;
    else if (tree.failure.bolt !== this.component.id) meter.failed++;
    else this.rejected++;
    if (tree.startedAt > 0) meter.latency(performance.now() - tree.startedAt);
    this.exit.debug?.debug(`${tree.failure ? 'fail' : 'ack'} ${show(tree.value)}`);
    if (this.exit.endIsDue) this.exit.end();
  }

  override report(): TaskReport {
    const { source, component } = this;
    const reopens = isSource(source)
      ? source.acknowledges === true
      : component.config.volatile === true && !Array.isArray(source);
    return { ...super.report(), acknowledges: acknowledges(source, component.config), reopens };
  }

  override sample(): TaskSample {
    return {
      ...super.sample(),
      pending: this.spout?.pending ?? 0,
      lag: this.spout?.reader?.lag?.(),
    };
  }

  /**
   * A function that asks which task it serves has picked that task's share, which is read whole.
   * One that does not has named the whole input, which the tasks divide if it can be divided.
   */
  private resolveSource(): void {
    const { given, context } = this;
    this.task = context;
    if (typeof given !== 'function') {
      this.source = given;
      return;
    }
    const watched = new Proxy(context, {
      get: (target, name: keyof TaskContext): unknown => {
        if (name === 'taskIndex' || name === 'taskId') this.exclusive = true;
        return target[name];
      },
    });
    try {
      this.source = given(watched);
    } catch (error) {
      throw this.named(error);
    }
    check(this.component.id, "the function's result", this.source, SPOUT_SOURCE);
    if (this.exclusive) this.task = { ...context, taskIndex: 0, taskCount: 1 };
    this.exclusive ||= !Array.isArray(this.source) && !isSource(this.source);
  }
}
