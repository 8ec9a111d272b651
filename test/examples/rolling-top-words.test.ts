import { lastValueFrom, toArray } from 'rxjs';
import { expect, it, vi } from 'vitest';
import rollingTopWords, { type Ranking } from '../../examples/rolling-top-words/topology.ts';
import { pass, useVirtualTime, watch } from '../time/support.ts';

useVirtualTime();

it('ranks recorded words as counting each stretch afresh does', async () => {
  const mentions = Array.from({ length: 2000 }, (_, i) => ({
    word: `word ${(i * i + (i >> 6)) % 23}`,
    time: i * 17,
  }));
  const rankings = lastValueFrom(
    rollingTopWords({ mentions }).run().output<Ranking>('final-ranker').pipe(toArray()),
  );
  await pass(1000);
  const expected = Array.from({ length: 14 }, (_, i) => {
    const end = (i + 1) * 3000;
    const words = mentions
      .filter(({ time }) => time >= end - 9000 && time < end)
      .map(({ word }) => word);
    const top = [...new Set(words)]
      .map((word) => ({ word, count: words.filter((each) => each === word).length }))
      .sort((a, b) => b.count - a.count || a.word.localeCompare(b.word));
    return { end, top: top.slice(0, 5) };
  });
  expect(await rankings).toEqual(expected);
});

it('ranks live words as soon as each stretch is over', async () => {
  const run = rollingTopWords().run();
  const seen = watch(run.output<Ranking>('final-ranker'));
  await pass(9200);
  expect(seen.values.map(({ end }) => end)).toEqual([3000, 6000, 9000]);
  await Promise.all([run.kill(), pass(10)]);
});

it('prints its rankings', async () => {
  const log = vi.spyOn(console, 'log').mockImplementation(() => {});
  vi.spyOn(process, 'argv', 'get').mockReturnValue(['node', 'main.ts', '1']);
  let done = false;
  const main = import('../../examples/rolling-top-words/main.ts').finally(() => (done = true));
  await vi.waitUntil(() => done, { timeout: 30_000, interval: 50 });
  await main;
  expect(log.mock.calls[0]![0]).toMatch(/^1970-\S+Z {2}[a-z]+ \d+(, [a-z]+ \d+){0,4}$/);
  vi.restoreAllMocks();
});
