import type { Subscription } from 'rxjs';
import { LOST_KEY, NO_KEY, type Key } from '../key/key.ts';
import type { DeadLetter, Policy } from './policy.ts';
import type { Tree } from './tree.ts';

export type Logger = Pick<Console, 'debug' | 'info' | 'warn' | 'error'>;

/** Where a spout or bolt instance stands. Outside a topology, only the first two say much. */
export interface TaskContext<Resource = unknown> {
  /** This task's position among the tasks of its grouping or component, from 0. */
  readonly taskIndex: number;
  readonly taskCount: number;
  /** The id of the spout or bolt in its topology; empty in a pipe. */
  readonly component: string;
  /** Unique in a topology, from 1. */
  readonly taskId: number;
  /** The topology's config, with the component's overrides. */
  readonly config: Readonly<Record<string, unknown>>;
  readonly logger: Logger;
  /** The task ids of each component of the topology. Absent in a pipe. */
  readonly taskIds?: Readonly<Record<string, readonly number[]>>;
  /** What the component's `prepare` returned for this task. */
  readonly resource: Resource;
}

/** A tuple that a stage has taken and not finished. */
export interface Unfinished {
  readonly value: unknown;
  readonly key: Key;
  readonly tree: Tree;
}

/** A stage that keeps tuples. A checkpoint saves them, and a restart pushes them again. */
export interface Holder {
  /** In the order of their arrival, or undefined if some cannot be pushed again as they are. */
  unfinished(): Unfinished[] | undefined;
  push(value: never, tree: Tree, key: Key): void;
}

/** Keyed state, as a checkpoint or a rebalance sees it. `undefined` stands for a deleted key. */
export interface Memory {
  /** Whether its keys are those of the task's grouping, so that they can be routed again. */
  readonly routable: boolean;
  readonly size: number;
  entries(): [Key, unknown][];
  restore(entries: Iterable<readonly [Key, unknown]>): void;
  /** Starts to record which keys change. */
  track(): void;
  /** The keys that changed since `track` or the last call. */
  takeChanges(): [Key, unknown][];
}

/** Something that a stage keeps between tuples. */
export interface Keepsake {
  /** The operator's name. */
  readonly name: string;
  /** The user accepts its loss in a crash. */
  readonly volatile: boolean;
  /** Absent where it is opaque, as what `perTask` holds is. */
  readonly memory?: Memory;
}

/** A failed attempt. `fate` says what became of the tuple. */
export interface Incident extends Omit<DeadLetter, 'value' | 'values'> {
  readonly fate: 'retry' | 'dead' | 'fatal';
}

/**
 * What a runtime knows of one task of a topology, or of a whole pipe. Stages report to it, and
 * register with it in an order that depends on the pipeline alone.
 */
export class Host {
  readonly keepsakes: Keepsake[] = [];
  /** Set by a runtime that takes checkpoints, before the task is built. */
  holders: Holder[] | undefined;
  /** Overrides the policy of the trees that pass through. */
  policy: Policy | undefined;
  /** What the runtime should know of the task's stages, such as that they use event time. */
  readonly traits = new Set<string>();
  /** Counts that stages add to the metrics, such as `late`. */
  readonly counters = new Map<string, number>();
  /** In a topology: every component by id, with the ids of those that it reads. */
  upstream: ReadonlyMap<string, { tasks: number; inputs: readonly string[] }> | undefined;
  /** In a topology: where the tuple that is being pushed into the task comes from. */
  sender: { readonly from: string; readonly stream: string } | undefined;
  /** Tuples that the task's stages hold. */
  pending = 0;
  onIncident: ((incident: Incident) => void) | undefined;
  /** Takes the milliseconds of an asynchronous call, and its work: those over how many may run at once. */
  onCall: ((duration: number, work: number) => void) | undefined;
  /** Each stage's work that `onCall` has not had, such as that of unfinished calls. */
  readonly otherWork = new Set<(now: number) => number>();

  /** Lists a stage's `work` in `otherWork` until `lifetime` ends. */
  addWork(lifetime: Subscription, work: (now: number) => number): void {
    this.otherWork.add(work);
    lifetime.add(() => this.otherWork.delete(work));
  }

  count(counter: string, by = 1): void {
    this.counters.set(counter, (this.counters.get(counter) ?? 0) + by);
  }
}

/** One target of a grouping. */
export class Task {
  readonly context: TaskContext;
  readonly host: Host;
  /** How the grouping that gave the task's tuples their keys reads one. Absent if none did. */
  readonly keyOf: ((value: never) => Key) | undefined;
  /** Whether its keys are those by which a topology's grouping chose the task. */
  readonly routed: boolean;
  /** The key of an output that belongs to no one input. Keyed state refuses it, if there are keys. */
  readonly unknownKey: symbol;
  /** Tuples that wait for a free slot in the task's bolts. */
  queued = 0;
  /** Tuples that the task's stock operators and hand-written bolts hold. */
  held = 0;
  /** Called when `queued` falls to 0. */
  readonly onRelief = new Set<() => void>();
  /** The key of the plain value that is on its way through the task's operators. */
  turnKey: Key = NO_KEY;
  /** Where its grouping stands in the pipe or component. The grouping's tasks share it. */
  place = '';
  private places = 0;

  constructor(context: TaskContext, host: Host, keyOf?: (value: never) => Key, outer?: Task) {
    this.routed = !outer || (outer.routed && keyOf === outer.keyOf && context.taskCount === 1);
    this.context = context;
    this.host = host;
    this.keyOf = keyOf;
    this.unknownKey = keyOf ? LOST_KEY : NO_KEY;
  }

  /** A name for the stage being built, which is the same in every task of the grouping. */
  nextPlace(): string {
    return `${this.place}/${this.places++}`;
  }
}
