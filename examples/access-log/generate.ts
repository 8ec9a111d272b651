// Makes up a log of any length, always the same:
//   npx tsx examples/access-log/generate.ts 1000000 > access.log
import { Readable } from 'node:stream';
import { logLines } from './log-lines.ts';

Readable.from(logLines(Number(process.argv[2] ?? 100_000))).pipe(process.stdout);
