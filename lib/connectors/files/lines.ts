import { fileURLToPath } from 'node:url';
import {
  BOOLEAN,
  check,
  checkOptions,
  COUNT,
  FUNCTION,
  type Rule,
  type Rules,
} from '../../errors/check.ts';
import { messageOf } from '../../errors/show.ts';
import { SOURCE, type Source } from '../../spout/source.ts';
import { parseJson } from './json.ts';
import { LineReader, SKIP, type Settings } from './line-reader.ts';
import { STDIN } from './pipe.ts';

/** A path, a `file:` URL, or `'-'` for standard input. */
export type Path = string | URL;

export interface LinesOptions {
  /** Any label that `TextDecoder` knows. Default `'utf-8'`. */
  readonly encoding?: string;
  /** Reads bytes that are not valid in the encoding as U+FFFD, instead of ending the run. */
  readonly replaceInvalid?: boolean;
  /** A longer line ends the run. Default 16 MiB. */
  readonly maxLineBytes?: number;
  /** Waits for more lines at the end of each file, and goes on through rotations. */
  readonly follow?: boolean;
  /** With `follow`: resumes even if the log of the checkpoint has since been rotated away. */
  readonly allowGaps?: boolean;
}

export interface JsonLinesOptions<T> extends LinesOptions {
  /** Turns a line into its value, in place of the JSON parser. A throw makes it a dead letter. */
  readonly parse?: (line: string) => T;
}

export const PATH: Rule = [
  'a path or a file URL',
  (path) => (path instanceof URL ? path.protocol === 'file:' : typeof path === 'string' && !!path),
];

const RULES: Rules<LinesOptions> = {
  encoding: ["an encoding that TextDecoder knows, such as 'windows-1252'", isEncoding],
  replaceInvalid: BOOLEAN,
  maxLineBytes: ['an integer from 1 to 268435456', (n) => COUNT[1](n) && Number(n) <= 2 ** 28],
  follow: BOOLEAN,
  allowGaps: BOOLEAN,
};

/**
 * A spout source of the lines of files or of standard input, without their line breaks.
 *
 * @example
 * topology.spout('log', lines('access.log', { follow: true }))
 */
export function lines(paths: Path | readonly Path[], options: LinesOptions = {}): Source<string> {
  checkOptions('lines', options, RULES);
  return source('lines', paths, options, (line) => line);
}

/**
 * A spout source of the values in JSON Lines files. It skips blank lines, and a malformed line is a
 * dead letter.
 *
 * @example
 * topology.spout('orders', jsonLines<Order>('orders.jsonl'))
 */
export function jsonLines<T = unknown>(
  paths: Path | readonly Path[],
  options: JsonLinesOptions<T> = {},
): Source<T> {
  checkOptions('jsonLines', options, { ...RULES, parse: FUNCTION });
  const { parse } = options;
  return source<T>('jsonLines', paths, options, (line) => {
    // This also drops the byte order marks in files that were joined end to end.
    const text = line.trim();
    if (text === '') return SKIP;
    if (parse) return parse(text);
    try {
      return parseJson(text) as T;
    } catch (cause) {
      throw new SyntaxError(`${messageOf(cause)}. Each line must be one whole JSON value.`, {
        cause,
      });
    }
  });
}

export function toPath(path: Path): string {
  return path instanceof URL ? fileURLToPath(path) : path;
}

function source<T>(
  name: string,
  given: Path | readonly Path[],
  options: LinesOptions,
  parse: Settings<T>['parse'],
): Source<T> {
  const list = [given].flat();
  check(name, 'the paths', list, ['at least one path', () => list.length > 0]);
  for (const path of list) check(name, 'each path', path, PATH);
  const paths = list.map(toPath);
  check(name, 'the paths', paths, [
    "a list with '-' at most once",
    () => paths.indexOf(STDIN) === paths.lastIndexOf(STDIN),
  ]);
  const { encoding = 'utf-8', replaceInvalid = false, maxLineBytes = 2 ** 24 } = options;
  const { follow = false, allowGaps = false } = options;
  const settings = {
    name,
    paths,
    parse,
    encoding,
    replaceInvalid,
    maxLineBytes,
    follow,
    allowGaps,
  };
  return { [SOURCE]: true, name, open: (feed) => new LineReader(settings, feed) };
}

function isEncoding(label: unknown): boolean {
  try {
    return typeof label === 'string' && Boolean(new TextDecoder(label));
  } catch {
    return false;
  }
}
