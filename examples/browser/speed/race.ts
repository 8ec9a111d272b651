import type { Metrics, Run } from 'rxstorm';
import { runOnWebWorkers } from 'rxstorm/workers';
import { sum } from '../../../lib/dashboard/model/format.ts';
import { tally } from '../text.ts';
import { wordCount, type Counts, type Job } from './topology.ts';

export interface Race {
  readonly run: Run;
  /** Filled as the count tasks end. */
  readonly counts: Counts;
}

export function startRace(job: Job): Race {
  const worker = (): Worker => {
    const started = new Worker(new URL('./worker.ts', import.meta.url), { type: 'module' });
    started.postMessage(job);
    return started;
  };
  const { topology, counts: output } = wordCount(job);
  const run = runOnWebWorkers(topology, { worker, metricsInterval: 250 });
  const counts: Counts = new Map();
  run.output(output).subscribe({
    next: (ofTask) =>
      ofTask.forEach((count, word) => counts.set(word, (counts.get(word) ?? 0) + count)),
    // `run.done` has it too.
    error: () => {},
  });
  return { run, counts };
}

/** How far `counts` is from a plain count of the lines that the spout tasks read. */
export function miscounted(counts: Counts, lines: readonly string[], { tasks }: Metrics): number {
  const read = tasks
    .filter(({ component }) => component === 'lines')
    .map(({ received }) => received);
  const passes = sum(read.map((count) => Math.floor(count / lines.length)));
  const whole = lines.reduce(tally, new Map());
  const rest = read
    .flatMap((count) => lines.slice(0, count % lines.length))
    .reduce(tally, new Map());
  const expected = (word: string): number =>
    passes * (whole.get(word) ?? 0) + (rest.get(word) ?? 0);
  const words = new Set([...whole.keys(), ...counts.keys()]);
  return sum(Array.from(words, (word) => Math.abs((counts.get(word) ?? 0) - expected(word))));
}
