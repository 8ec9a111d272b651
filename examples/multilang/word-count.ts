// Word count with the split bolt in another language:
//   npx tsx examples/multilang/word-count.ts r|python|ruby
import { ack, fieldsGrouping, replay, shuffleGrouping, spout, stateful } from 'rxstorm';
import { shellBolt } from 'rxstorm/multilang';

const SPLITTERS = new Map<string, [command: string, script: string]>([
  ['r', ['Rscript', 'split.R']],
  ['python', ['python3', 'split.py']],
  ['ruby', ['ruby', 'split.rb']],
]);

const SENTENCES = ['the rain fell on the harbour', 'the boats stayed in the harbour', 'rain again'];

const splitter = SPLITTERS.get(process.argv[2] ?? 'python');
if (!splitter) {
  console.error(`Choose a language: ${[...SPLITTERS.keys()].join(', ')}.`);
  process.exit(2);
}

const [command, script] = splitter;
const split = shellBolt<{ word: string }>(command, [script], {
  outputFields: ['word'],
  cwd: import.meta.dirname,
});

const counts = new Map<string, number>();
await spout(SENTENCES)
  .pipe(
    replay(),
    shuffleGrouping(2, split),
    fieldsGrouping(
      'word',
      4,
      stateful({
        initial: 0,
        update: (count) => count + 1,
        emit: (count, { word }) => ({ word, count }),
      }),
    ),
    ack(),
  )
  .forEach(({ word, count }) => counts.set(word, count));

const ranked = [...counts].toSorted(([a, m], [b, n]) => n - m || a.localeCompare(b));
for (const [word, count] of ranked) console.log(`${count} ${word}`);
