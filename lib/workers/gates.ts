import { Observable, of } from 'rxjs';
import { findComponent } from '../graph/plan.ts';
import type { Target } from '../grouping/router.ts';
import type { Entry } from '../runtime/bolt-task.ts';
import type { Entrant } from '../runtime/network.ts';
import type { SavedTuple } from '../runtime/snapshot.ts';
import type { Worker } from '../runtime/worker.ts';
import type { Sink } from '../tuple/sink.ts';
import type { Tree } from '../tuple/tree.ts';
import type { Probation } from './probation.ts';
import { Remand, type Charge, type Standing } from './remand.ts';

/**
 * Puts probation in front of a worker's tasks. Only a worker that is started after a death has any
 * gates, so no other pays for them.
 */
export class Gates {
  private readonly worker: Worker;
  private readonly probation: Probation;
  private remanded: Remand | undefined;
  private guardsSpouts = false;

  constructor(worker: Worker, probation: Probation) {
    this.worker = worker;
    this.probation = probation;
  }

  /** Without checkpoints: what the spouts here read must not run beside a suspect. */
  guardSpouts(): void {
    this.guardsSpouts = true;
  }

  /** With checkpoints: every tuple is on probation until `lift`. */
  remand(
    charges: ReadonlyMap<string, Charge>,
    prefix: string,
    report: (id: string | undefined) => void,
  ): void {
    this.remanded = new Remand(this.worker, this.probation, charges, prefix, report);
  }

  /** The way into a task for tuples from this worker. */
  local(entry: Entry): Target<unknown> {
    const { kind } = findComponent(this.worker.graph.components, entry.edge.from);
    if (!this.remanded && !(this.guardsSpouts && kind !== 'bolt')) return entry;
    return { sink: this.gate(entry), local: true, load: entry.load };
  }

  /** The way into a task for tuples from a link. */
  remote(entry: Entry): Sink<unknown> {
    return this.remanded ? this.gate(entry) : entry;
  }

  admit(entrant: Entrant, deliver: () => void): void {
    const { component, tree } = entrant;
    if (this.remanded) return this.remanded.detain(entrant, deliver);
    if (!this.probation.active) return deliver();
    this.probation.detain({ component, tree, suspect: false, ready: true, deliver, announce() {} });
  }

  /** Stops between two trials, for a checkpoint. */
  recess(): Observable<Standing | undefined> {
    const { remanded } = this;
    if (!remanded) return of(undefined);
    return new Observable((subscriber) =>
      this.probation.recess(() => {
        subscriber.next(remanded.standing());
        subscriber.complete();
      }),
    );
  }

  /** The tuples that wait at the gates. Undefined if one cannot be saved. */
  save(label: (tuple: SavedTuple, tree: Tree) => void): SavedTuple[] | undefined {
    return this.remanded ? this.remanded.save(label) : [];
  }

  /** The tasks are built, and about to start. */
  open(): void {
    this.remanded?.holdSpouts(true);
  }

  proceed(busy: boolean): void {
    this.remanded?.proceed(busy);
  }

  /** What waits goes in within this turn, so no later checkpoint can miss it. */
  lift(): void {
    const { remanded } = this;
    if (!remanded) return;
    this.remanded = undefined;
    this.probation.lift();
    remanded.holdSpouts(false);
  }

  private gate(entry: Entry): Sink<unknown> {
    const component = entry.edge.to;
    const at = { taskIndex: entry.task.context.taskIndex, edge: entry.edge.index };
    return {
      push: (value, tree, key) => {
        if (!this.probation.active) return entry.push(value, tree, key);
        this.admit({ component, at, value, key, tree }, () => entry.push(value, tree, key));
      },
      end: () => {},
    };
  }
}
