// Storm's starter word count: five spout tasks, eight that split and twelve that count.
//
//   rxstorm run examples/word-count/topology.ts                        random sentences, until Ctrl-C
//   rxstorm run examples/word-count/topology.ts --param file=book.txt  the lines of a file
import { interval, map, type Observable } from 'rxjs';
import { execute, stateful, Topology, type SpoutSource } from 'rxstorm';
import { lines } from 'rxstorm/files';

export interface WordCount {
  readonly word: string;
  readonly count: number;
}

const SENTENCES = [
  'the storm came over the hill',
  'a spout pours and a bolt drinks',
  'every word finds the same task',
  'the rain falls on the just and the unjust',
  'count each word once and only once',
];

function randomSentences(): Observable<string> {
  return interval(100).pipe(map(() => SENTENCES[Math.floor(Math.random() * SENTENCES.length)]!));
}

export default function wordCount({ file }: { file?: string | string[] } = {}): Topology {
  const topology = new Topology('word-count');
  const source = (): SpoutSource<string> => (file ? lines(file) : randomSentences());
  const sentences = topology.spout('sentences', source, { executors: 5 });
  const words = topology.bolt(
    'split',
    sentences.shuffleGrouping(),
    execute((sentence) => sentence.match(/\S+/g) ?? []),
    { executors: 8 },
  );
  topology.bolt(
    'count',
    words.fieldsGrouping((word) => word),
    stateful({
      initial: 0,
      update: (count) => count + 1,
      emit: (count, word): WordCount => ({ word, count }),
    }),
    { executors: 12 },
  );
  return topology;
}
