import { defer, reduce, type Observable } from 'rxjs';
import { execute, perTask, Topology, type Handle } from 'rxstorm';
import { wordsOf } from '../text.ts';

export interface Job {
  readonly lines: readonly string[];
  readonly workers: number;
}

export type Counts = Map<string, number>;

function* forever(lines: readonly string[]): Generator<string> {
  for (;;) yield* lines;
}

/** Gives a task's counts when its input ends. */
function countAll(words: Observable<string>): Observable<Counts> {
  const add = (counts: Counts, word: string): Counts =>
    counts.set(word, (counts.get(word) ?? 0) + 1);
  return defer(() => words.pipe(reduce(add, new Map())));
}

/** The page and each worker build this from the same job. Each spout task reads the text over and over. */
export function wordCount({ lines, workers }: Job): { topology: Topology; counts: Handle<Counts> } {
  const topology = new Topology('full-speed', { workers, maxPending: 5000 });
  const read = topology.spout('lines', () => forever(lines), { executors: workers });
  const words = topology.bolt('split', read.localOrShuffleGrouping(), execute(wordsOf), {
    executors: workers,
  });
  const counts = topology.bolt(
    'count',
    words.fieldsGrouping((word) => word),
    perTask(countAll),
    { executors: 2 * workers },
  );
  return { topology, counts };
}
