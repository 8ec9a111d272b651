import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { englishLikeText } from './text.mjs';

/** What a suite's functions are given. See README.md in this folder. */
export function createBench({ file, quick, scratch, context }) {
  let text;
  const textLines = () => {
    text ??= (file ? new TextDecoder().decode(readFileSync(file)) : englishLikeText())
      .split(/\r?\n/)
      .filter((line) => line.trim() !== '');
    if (text.length === 0) throw new Error(`${file} holds no text`);
    return text;
  };
  const lines = (count) => {
    const all = textLines();
    return Array.from({ length: count }, (_, index) => all[index % all.length]);
  };
  return {
    quick,
    scratch,
    context,
    size: (full) => (quick ? Math.ceil(full / 5) : full),
    lines,
    *streamLines(count) {
      const all = textLines();
      for (let index = 0; index < count; index++) yield all[index % all.length];
    },
    file(count) {
      const path = join(scratch, `${count}-lines.txt`);
      if (!existsSync(path)) writeFileSync(path, `${lines(count).join('\n')}\n`);
      return path;
    },
    async time(count, work) {
      const start = performance.now();
      const result = await work();
      return { count, ms: performance.now() - start, result };
    },
  };
}
