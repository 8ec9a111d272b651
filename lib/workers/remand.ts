import { findComponent } from '../graph/plan.ts';
import type { Entrant } from '../runtime/network.ts';
import { fromPortable, toPortable } from '../runtime/portable.ts';
import { saveKey, type SavedTuple } from '../runtime/snapshot.ts';
import type { Worker } from '../runtime/worker.ts';
import { giveUp } from '../tuple/dead-letter.ts';
import type { Tree } from '../tuple/tree.ts';
import type { Detainee, Probation } from './probation.ts';

/** The deaths that are blamed on one tuple. `error` is the last, and is portable. */
export interface Charge {
  readonly deaths: number;
  readonly error: unknown;
}

/** How one worker's probation stands, between two trials. */
export interface Standing {
  /** Tuples are waiting for their trial. */
  readonly busy: boolean;
  /** One of them is blamed for a death. */
  readonly charged: boolean;
  /** One has been dead-lettered for its deaths. */
  readonly convicted: boolean;
}

interface Remanded extends Detainee {
  readonly id: string;
  readonly entrant: Entrant;
  ready: boolean;
}

/**
 * Probation in a run with checkpoints, where a death takes every worker back and no sender is left
 * to keep count. So a tuple runs only after a checkpoint has saved it with an id, under which the
 * calling thread keeps the count, whatever the bolts before it would give a second time.
 */
export class Remand {
  private readonly worker: Worker;
  private readonly probation: Probation;
  private readonly charges: ReadonlyMap<string, Charge>;
  private readonly prefix: string;
  private readonly report: (id: string | undefined) => void;
  private readonly waiting = new Set<Remanded>();
  private saved: Remanded[] = [];
  private count = 0;
  private convicted = false;

  /** No id in the store starts with `prefix`. `report` takes that of the tuple on trial. */
  constructor(
    worker: Worker,
    probation: Probation,
    charges: ReadonlyMap<string, Charge>,
    prefix: string,
    report: Remand['report'],
  ) {
    this.worker = worker;
    this.probation = probation;
    this.charges = charges;
    this.prefix = prefix;
    this.report = report;
    probation.impose();
  }

  detain(entrant: Entrant, deliver: () => void): void {
    const { component, tree, id = `${this.prefix}/${this.count++}` } = entrant;
    const remanded: Remanded = {
      id,
      entrant,
      component,
      tree,
      suspect: false,
      ready: false,
      deliver: () => {
        this.waiting.delete(remanded);
        if (!this.convict(remanded)) deliver();
      },
      announce: (running) => this.report(running ? id : undefined),
    };
    this.waiting.add(remanded);
    this.probation.detain(remanded);
  }

  standing(): Standing {
    return {
      busy: this.waiting.size > 0,
      charged: [...this.waiting].some(({ id }) => this.charges.has(id)),
      convicted: this.convicted,
    };
  }

  /** The waiting tuples, for a checkpoint. Undefined if one cannot be saved. */
  save(label: (tuple: SavedTuple, tree: Tree) => void): SavedTuple[] | undefined {
    this.saved = [...this.waiting];
    let tuples: SavedTuple[];
    try {
      tuples = structuredClone(
        this.saved.map(({ id, entrant: { component, at, value, key } }) => ({
          id,
          component,
          at,
          value: toPortable(value),
          key: saveKey(key),
          root: undefined,
        })),
      );
    } catch {
      return undefined;
    }
    tuples.forEach((tuple, index) => label(tuple, this.saved[index]!.tree));
    return tuples;
  }

  /**
   * The checkpoint is over. Even if it could not be stored, its tuples must run for a later one to be.
   * Spouts read only while no worker is `busy`: restored tuples do not count against `maxPending`, so
   * each recovery would add as many again, and a spout that dies must not be taken for a tuple.
   */
  proceed(busy: boolean): void {
    this.holdSpouts(busy || this.saved.length > 0);
    for (const remanded of this.saved.splice(0)) remanded.ready = true;
    this.probation.resume();
  }

  holdSpouts(held: boolean): void {
    for (const { spout } of this.worker.spouts) spout.hold(held);
  }

  /** Gives up on a tuple that is out of retries. */
  private convict({ id, component, tree, entrant }: Remanded): boolean {
    const { worker } = this;
    const charge = this.charges.get(id);
    if (!charge) return false;
    const scope = worker.strayScope(findComponent(worker.graph.components, component));
    if (charge.deaths <= scope.policy.retries) return false;
    const error = fromPortable(charge.error);
    const casualty = { bolt: component, input: entrant.value, error, attempts: charge.deaths };
    // Its trial lasts until `deadLetter` has it, so no checkpoint is without it before that.
    worker.flow.working++;
    // A death in the next trial would undo the verdict, unless a checkpoint comes first.
    this.probation.adjourn();
    tree.retain();
    giveUp(scope, tree, scope.policy, casualty, () => {
      worker.flow.working--;
      this.convicted = true;
      tree.release();
    });
    return true;
  }
}
