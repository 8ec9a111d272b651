import { asyncScheduler, interval, type Subscription } from 'rxjs';
import { show } from '../errors/show.ts';
import type { BoltComponent, Edge } from '../graph/graph.ts';
import { keyReader, type Target } from '../grouping/router.ts';
import { TaskInput } from '../grouping/task-input.ts';
import { EVERY_KEY, NO_KEY, type Key } from '../key/key.ts';
import { within } from '../tuple/scope.ts';
import type { Sink } from '../tuple/sink.ts';
import { refusePlain } from '../tuple/stage.ts';
import type { Host } from '../tuple/task.ts';
import type { Tick } from '../tuple/tick.ts';
import { BRANCH, branch, Tree } from '../tuple/tree.ts';
import type { Meter } from './meter.ts';
import { RunningTask } from './running-task.ts';

const TICKS = { from: '__system', stream: '__tick' };

export class BoltTask extends RunningTask<BoltComponent> {
  /** One for each input, by the edge's index in the graph. */
  readonly entries = new Map<number, Entry>();
  inputEnded = false;
  input!: TaskInput<unknown>;
  private ticking: Subscription | undefined;

  build(): void {
    const { id, inputs, bolt } = this.component;
    const { exit } = this;
    const scope = this.scope(inputs.map((edge) => keyReader(edge.grouping)).find(Boolean));
    this.host.upstream = this.site.upstream;
    this.input = new TaskInput(scope, id);
    for (const edge of inputs) this.entries.set(edge.index, new Entry(this, edge));
    exit.onPlain = (value) => refusePlain(scope, id, value);
    try {
      this.input.run(bolt, exit);
    } catch (error) {
      throw this.named(error);
    }
  }

  setTicking(on: boolean): void {
    if (!on) return this.ticking?.unsubscribe();
    if (this.ticking?.closed === false || this.inputEnded) return;
    this.ticking = within(this.lifetime);
    const key = this.input.load.keyOf ? EVERY_KEY : NO_KEY;
    for (const every of this.component.ticks) {
      // Ticks do not pile up in front of a busy task.
      let open = false;
      const owner = { done: (): void => void (open = false) };
      const send = (): void => {
        const tick: Tick = { __tick: true, time: asyncScheduler.now(), interval: every };
        const tree = new Tree(owner, tick, this.host.policy!);
        open = true;
        this.meter.received++;
        this.host.sender = TICKS;
        this.input.sink.push(tick, tree, key);
        tree.release();
      };
      this.ticking.add(
        interval(every).subscribe(() => {
          if (!open && !this.exit.ended && this.site.mayTick()) this.site.flow.turn(send);
        }),
      );
    }
  }

  endInput(): void {
    if (this.inputEnded) return;
    this.inputEnded = true;
    this.setTicking(false);
    this.input.end();
  }

  /** Pushes one of the tuples that are timed, or any under `debug`. */
  pushWatched(value: unknown, given: Tree, key: Key): void {
    const { meter } = this;
    const { debug } = this.exit;
    const done = (finished: Tree): void => {
      if (!finished.failure) debug!.debug(`ack ${show(value)}`);
      BRANCH.done(finished);
    };
    const tree = debug ? branch([given], { done }) : given;
    meter.timing = true;
    meter.downstream = 0;
    const start = performance.now();
    this.input.sink.push(value, tree, key);
    const now = performance.now();
    meter.timed(Math.max(0, now - start - meter.downstream), now - start);
    meter.timing = false;
    this.site.pulse(now);
    if (!debug) return;
    meter.countdown = 1;
    tree.release();
  }
}

/** Where one input's tuples enter a task. The end of input comes through `BoltTask.endInput`. */
export class Entry implements Sink<unknown>, Target<unknown> {
  readonly sink: Sink<unknown> = this;
  readonly local = true;
  readonly load: Target<unknown>['load'];
  readonly task: BoltTask;
  readonly edge: Edge;
  /** Tuples since the last sample. */
  count = 0;
  private readonly input: TaskInput<unknown>;
  private readonly meter: Meter;
  private readonly host: Host;

  constructor(task: BoltTask, edge: Edge) {
    this.task = task;
    this.edge = edge;
    this.input = task.input;
    this.load = task.input.load;
    this.meter = task.meter;
    this.host = task.host;
  }

  push(value: unknown, tree: Tree, key: Key): void {
    const { meter, host, edge } = this;
    this.count++;
    meter.received++;
    if (host.sender !== edge) host.sender = edge;
    if (--meter.countdown > 0) this.input.sink.push(value, tree, key);
    else this.task.pushWatched(value, tree, key);
  }

  end(): void {}
}
