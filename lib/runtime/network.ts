import type { Observable } from 'rxjs';
import type { Edge } from '../graph/graph.ts';
import type { Target } from '../grouping/router.ts';
import type { Scope } from '../tuple/scope.ts';
import type { Unfinished } from '../tuple/task.ts';
import type { Tree } from '../tuple/tree.ts';
import type { Entry } from './bolt-task.ts';
import type { SavedTuple } from './snapshot.ts';

/** The calling thread. Workers are the peers from 1 up. */
export const CALLER = 0;

/** A tuple that is about to enter a task. */
export type Entrant = Unfinished & Pick<SavedTuple, 'component' | 'at' | 'id'>;

/**
 * How one worker reaches the others. A run on one thread has none. The optional parts serve
 * probation, which only threads have.
 */
export interface Network {
  /** The other workers, the caller among them. */
  peers(): readonly number[];
  /** A task on another worker. Tuples that cannot be sent fail in `scope`. */
  target(peer: number, edge: Edge, taskIndex: number, scope: Scope): Target<unknown>;
  /** A task on this worker. After a death, tuples may have to wait in front of it. */
  local?(entry: Entry): Target<unknown>;
  /** Calls `deliver` when the tuple may enter its task. */
  admit?(entrant: Entrant, deliver: () => void): void;
  /** Whether a tuple runs alone here, and would be blamed for a death. */
  onTrial?(): boolean;
  /** Runs `work` behind the tuples that wait in front of tasks. */
  after?(work: () => void): void;
  /** Tells the others, behind its last tuple, that this worker has no more from `component`. */
  finished(component: string): void;
  /** Starts to take in what the others send. */
  open(): void;
  /** Whether nothing is on its way to or from this worker. */
  idle(): boolean;
  /** A number that grows with every tuple sent or received. */
  traffic(): number;
  /** Makes the checkpoint `id` a consistent cut: has this worker take its own part, then gives the tuples that were on their way here. */
  cut(id: number): Observable<SavedTuple[] | undefined>;
  /** May give a tuple of this cut the spout value that another worker has. */
  label?(tuple: SavedTuple, tree: Tree): void;
  pulse(now: number): void;
}
