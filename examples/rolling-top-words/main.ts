// npx tsx examples/rolling-top-words/main.ts [SECONDS]
import rollingTopWords, { type Ranking } from './topology.ts';

const run = rollingTopWords({ seconds: Number(process.argv[2] ?? 15) }).run();

await run.output<Ranking>('final-ranker').forEach(({ end, top }) => {
  const ranks = top.map(({ word, count }) => `${word} ${count}`);
  console.log(`${new Date(end).toISOString()}  ${ranks.join(', ')}`);
});
