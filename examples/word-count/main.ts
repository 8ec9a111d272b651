// npm start [-- FILE...]: counts the words of the files, by default the project's own manual.
import { readdirSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { lastValueFrom } from 'rxjs';
import { StormError } from 'rxstorm';
import wordCount, { type WordCount } from './topology.ts';

function manual(): string[] {
  const root = fileURLToPath(new URL('../..', import.meta.url));
  return [root, join(root, 'docs')].flatMap((folder) =>
    readdirSync(folder)
      .filter((name) => name.endsWith('.md'))
      .map((name) => join(folder, name)),
  );
}

// npm starts a script in the project's folder, and says in INIT_CWD where the user was.
const given = process.argv
  .slice(2)
  .map((path) => (path === '-' ? path : resolve(process.env.INIT_CWD ?? '.', path)));
const files = given.length > 0 ? given : manual();

const counts = new Map<string, number>();
const run = wordCount({ file: files }).run();
try {
  await run.output<WordCount>('count').forEach(({ word, count }) => counts.set(word, count));
} catch (error) {
  console.error(error instanceof StormError ? error.message : error);
  process.exit(1);
}

const { components, uptime } = await lastValueFrom(run.metrics);
const lines = components[0]!.acked;
const ranked = [...counts].sort(([a, m], [b, n]) => n - m || (a < b ? -1 : 1));
const words = ranked.reduce((sum, [, count]) => sum + count, 0);
const format = (value: number): string => Math.round(value).toLocaleString('en-US');
const rate = (total: number): string => format((total * 1000) / Math.max(uptime, 1));

for (const [word, count] of ranked.slice(0, 10)) console.log(format(count).padStart(10), word);
console.log(`\n${format(words)} words, ${format(counts.size)} distinct, in ${format(lines)} lines`);
console.log(`${format(uptime)} ms: ${rate(lines)} lines/s, ${rate(words)} words/s`);
