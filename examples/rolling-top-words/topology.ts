// Storm's RollingTopWords: every 3 seconds, the 5 most frequent words of the last 9.
import { interval, map, take, type Observable } from 'rxjs';
import { slidingWindow, Topology, tumblingWindow } from 'rxstorm';

export interface Mention {
  readonly word: string;
  readonly time: number;
}

export interface Rank {
  readonly word: string;
  readonly count: number;
}

export interface Ranking {
  /** The end of the 9 seconds that it covers. */
  readonly end: number;
  readonly top: readonly Rank[];
}

export interface Params {
  /** Recorded mentions, in the order of their time. Default: random words, as time goes. */
  readonly mentions?: readonly Mention[];
  /** How long the random words go on. Default: for ever. */
  readonly seconds?: number;
}

const TOP = 5;
const WINDOW = 9000;
const EVERY = 3000;
const WORDS = ['rain', 'wind', 'hail', 'thunder', 'sleet', 'fog', 'frost', 'gale', 'drizzle'];

function randomMentions(seconds: number): Observable<Mention> {
  const pick = (): string => WORDS[Math.floor(Math.random() ** 2 * WORDS.length)]!;
  return interval(100).pipe(
    take(Math.ceil(seconds * 10)),
    map(() => ({ word: pick(), time: Date.now() })),
  );
}

const byRank = (a: Rank, b: Rank): number => b.count - a.count || a.word.localeCompare(b.word);

// A ranker's window is stamped with the last moment of the one before it, so they close together.
const ranker = tumblingWindow({
  size: EVERY,
  timestamp: ({ end }: Ranking) => end - 1,
  initial: [] as Rank[],
  update: (best, { top }) => [...best, ...top].sort(byRank).slice(0, TOP),
  emit: (top, { end }): Ranking => ({ end, top }),
});

export default function rollingTopWords({ mentions, seconds = Infinity }: Params = {}): Topology {
  const topology = new Topology('rolling-top-words');
  const words = topology.spout('words', () => mentions ?? randomMentions(Number(seconds)), {
    executors: 5,
  });
  const counts = topology.bolt(
    'counter',
    words.fieldsGrouping('word'),
    slidingWindow({
      size: WINDOW,
      slide: EVERY,
      timestamp: 'time',
      initial: 0,
      update: (count) => count + 1,
      merge: (a, b) => a + b,
      emit: (count, { key, end }): Ranking => ({ end, top: [{ word: key as string, count }] }),
    }),
    { executors: 4 },
  );
  const partial = topology.bolt('partial-ranker', counts.shuffleGrouping(), ranker, {
    executors: 4,
  });
  topology.bolt('final-ranker', partial.globalGrouping(), ranker);
  return topology;
}
