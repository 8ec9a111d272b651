import { fileURLToPath } from 'node:url';
import { messageOf } from '../errors/show.ts';
import { isStormError } from '../errors/storm-error.ts';

const LIBRARY = new URL('..', import.meta.url);
const MAX_FRAMES = 8;

/** What the command line calls the options that the library's messages name. */
const HINTS: Readonly<Record<string, string>> = {
  TUPLE_FAILED: 'On the command line, that option is --dead-letters FILE.',
  TOKEN_REQUIRED: 'On the command line, give --ui-token or set RXSTORM_UI_TOKEN.',
  MISSING_INPUT: 'Only an app can feed an input spout. To read standard input, use lines("-").',
};

/** The message, and the places in the user's own code where its first cause was thrown. */
export function failureText(error: unknown): string {
  const code = isStormError(error) ? error.code : undefined;
  const chain = new Set<Error>();
  for (let link = error; link instanceof Error && !chain.has(link); link = link.cause) {
    chain.add(link);
  }
  const frames = [...chain].map(ownFrames).findLast((found) => found.length > 0) ?? [];
  const message = typeof error === 'string' ? error : messageOf(error);
  const lines = [`rxstorm: ${message}${code ? ` [${code}]` : ''}`, ...frames];
  if (code && HINTS[code]) lines.push(HINTS[code]);
  return `${lines.join('\n')}\n`;
}

function ownFrames({ stack = '' }: Error): string[] {
  const library = [LIBRARY.href, fileURLToPath(LIBRARY)];
  return stack
    .split('\n')
    .filter((line) => /^\s+at .*:\d+:\d+\)?$/.test(line))
    .filter((line) => !/[ (]node:|node_modules|rxjs[\\/]/.test(line))
    .filter((line) => !library.some((prefix) => line.includes(prefix)))
    .slice(0, MAX_FRAMES);
}
