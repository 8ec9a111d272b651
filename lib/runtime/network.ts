import type { Observable } from 'rxjs';
import type { Edge } from '../graph/graph.ts';
import type { Target } from '../grouping/router.ts';
import type { Scope } from '../tuple/scope.ts';
import type { SavedTuple } from './snapshot.ts';

/** The calling thread. Workers are the peers from 1 up. */
export const CALLER = 0;

/** How one worker reaches the others. A run on one thread has none. */
export interface Network {
  /** The other workers, the caller among them. */
  peers(): readonly number[];
  /** A task on another worker. Tuples that cannot be sent fail in `scope`. */
  target(peer: number, edge: Edge, taskIndex: number, scope: Scope): Target<unknown>;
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
  pulse(now: number): void;
}
