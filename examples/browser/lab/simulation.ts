import { delay, delayWhen, Subject, tap, timer } from 'rxjs';
import { execute, stateful, Topology, type Handle, type Metrics, type Run } from 'rxstorm';
import { sum } from '../../../lib/dashboard/model/format.ts';
import { tally, wordsOf, type Text } from '../text.ts';
import { BACKOFF, MAX_PENDING, WORK, type Settings } from './settings.ts';

interface Line {
  readonly text: string;
  /** How many times the spout has emitted it. */
  emits: number;
}

interface Word {
  readonly word: string;
  readonly splitTask: number;
  readonly position: number;
}

/** What the stage draws. Tasks are given by index. */
export type Event =
  | { readonly kind: 'line'; readonly to: number; readonly again: boolean }
  | {
      readonly kind: 'word';
      readonly word: string;
      readonly from: number;
      readonly to: number;
      readonly wait: number;
    }
  | { readonly kind: 'failure'; readonly word: string; readonly at: number };

/** How the topology's counts compare with a plain count of the same lines. */
export interface Audit {
  readonly read: number;
  readonly counted: number;
  /** Counts beyond what was read. */
  readonly twice: number;
  /** Words of acked lines that were not counted. */
  readonly lost: number;
}

/** The milliseconds that a tuple really spends on each edge. */
export const FLIGHT = { line: 600, word: 1400 };
/** The words of a line leave this far apart. */
const STAGGER = 190;

const sleep = (ms: number): Promise<void> => new Promise((resolve) => setTimeout(resolve, ms));

/** A run of word count, with delays on its edges and taps that say where each tuple goes. */
export class Simulation {
  /** The rate, skew, failures and slow task are read as it runs. The rest takes a new run. */
  settings: Settings;
  readonly run: Run;
  readonly events = new Subject<Event>();
  /** Each word's count in each count task, as the tasks last emitted them. */
  readonly counts = new Map<string, number[]>();
  /** Words on their way to each count task. */
  readonly flying: number[];
  private readonly read = new Map<string, number>();
  private readonly acked = new Map<string, number>();

  constructor(text: Text, loop: boolean, settings: Settings, metricsInterval: number) {
    this.settings = settings;
    this.flying = Array.from({ length: settings.countTasks }, () => 0);
    const topology = new Topology('word-count', {
      maxPending: MAX_PENDING,
      retries: Infinity,
      backoff: BACKOFF,
      from: settings.from,
    });
    const lines = topology.spout('lines', this.lines(text, loop), {
      onAck: (line) => void tally(this.acked, line.text),
      volatile: true,
    });
    const counts = this.count(topology, this.split(topology, lines));
    this.run = topology.run({ metricsInterval });
    this.run.output(lines).subscribe((line) => {
      if (line.emits++ === 0) tally(this.read, line.text);
    });
    this.run.output(counts).subscribe(({ word, taskIndex, count }) => {
      const pieces = this.counts.get(word) ?? this.flying.map(() => 0);
      this.counts.set(word, pieces.with(taskIndex, count));
    });
  }

  audit(): Audit {
    const audit = { read: 0, counted: 0, twice: 0, lost: 0 };
    for (const [word, read] of this.read) {
      const counted = sum(this.counts.get(word) ?? []);
      audit.read += read;
      audit.counted += counted;
      audit.twice += Math.max(0, counted - read);
      audit.lost += Math.max(0, (this.acked.get(word) ?? 0) - counted);
    }
    return audit;
  }

  private async *lines({ lines, commonest }: Text, loop: boolean): AsyncGenerator<Line> {
    const skewed = (word: string): string =>
      Math.random() < this.settings.skew ? commonest : word;
    do {
      for (const line of lines) {
        yield { text: wordsOf(line).map(skewed).join(' '), emits: 0 };
        await sleep(1000 / this.settings.rate);
      }
    } while (loop);
  }

  private split(topology: Topology, lines: Handle<Line>): Handle<Word> {
    return topology.bolt(
      'split',
      lines.shuffleGrouping(),
      (tuples, { taskIndex }) =>
        tuples.pipe(
          tap(({ value }) =>
            this.events.next({ kind: 'line', to: taskIndex, again: value.emits > 1 }),
          ),
          delay(FLIGHT.line),
          execute(({ text }) =>
            wordsOf(text).map((word, position) => ({ word, position, splitTask: taskIndex })),
          ),
        ),
      { executors: this.settings.splitTasks },
    );
  }

  private count(
    topology: Topology,
    words: Handle<Word>,
  ): Handle<{ word: string; taskIndex: number; count: number }> {
    const { grouping, countTasks } = this.settings;
    return topology.bolt(
      'count',
      grouping === 'shuffle' ? words.shuffleGrouping() : words[`${grouping}Grouping`]('word'),
      (tuples, { taskIndex }) =>
        tuples.pipe(
          delayWhen(({ value: { word, splitTask, position } }) => {
            const wait = position * STAGGER;
            this.flying[taskIndex]!++;
            this.events.next({ kind: 'word', word, from: splitTask, to: taskIndex, wait });
            return timer(wait + FLIGHT.word);
          }),
          tap(() => this.flying[taskIndex]!--),
          execute((value) => this.work(value, taskIndex)),
          stateful({
            key: grouping === 'shuffle' ? 'word' : undefined,
            initial: 0,
            update: (count) => count + 1,
            emit: (count, { word }) => ({ word, taskIndex, count }),
          }),
        ),
      { executors: countTasks },
    );
  }

  private async work(value: Word, taskIndex: number): Promise<Word[]> {
    await sleep(this.settings.slow && taskIndex === 0 ? WORK.slow : WORK.usual);
    if (Math.random() >= this.settings.failures) return [value];
    this.events.next({ kind: 'failure', word: value.word, at: taskIndex });
    throw new Error('flaky');
  }
}

export interface Frame {
  readonly simulation: Simulation;
  readonly metrics: Metrics;
}
