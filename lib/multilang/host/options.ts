import {
  BOOLEAN,
  check,
  DURATION,
  FUNCTION,
  LIMIT,
  OBJECT,
  TEXT,
  type Rule,
  type Rules,
} from '../../errors/check.ts';
import { isPlainObject } from '../../errors/show.ts';
import { LOGGER } from '../../graph/config.ts';
import type { Streamed } from '../../tuple/stream.ts';
import type { Logger } from '../../tuple/task.ts';
import { writeJson } from '../codec/write-json.ts';
import { DEFAULT_STREAM } from '../protocol.ts';
import type { ShellComponent } from '../shell-component.ts';

export type StreamFields = Readonly<Record<string, readonly string[]>>;

/** What a child with these output fields and named streams emits. */
export type ShellOutput<Field extends string, Streams extends StreamFields> =
  | Record<Field, unknown>
  | {
      [Name in keyof Streams & string]: Streamed<Name, Record<Streams[Name][number], unknown>>;
    }[keyof Streams & string];

export interface ShellOptions<
  Field extends string = string,
  Streams extends StreamFields = StreamFields,
> {
  /** The names of the fields that the child emits. Leave it out if it emits nothing. */
  readonly outputFields?: readonly Field[];
  /** The fields of each stream, besides the default one, that the child emits to. */
  readonly streams?: Streams;
  /** Added to the topology's config in the handshake. */
  readonly conf?: Readonly<Record<string, unknown>>;
  readonly cwd?: string;
  /** Added to this process's environment. */
  readonly env?: Readonly<Record<string, string | undefined>>;
  /** How many restarts in a row may bring no progress before the run fails. Default 10. */
  readonly maxRestarts?: number;
  /**
   * Milliseconds of silence after which a child that owes an answer is killed. Default 30,000, or
   * the tuples' timeout if that is longer.
   */
  readonly hangTimeout?: number;
  /**
   * Answers emits before they come, for a client that waits for task ids but queues early ones.
   * Default: true for a script that imports Storm's Python or Ruby client.
   */
  readonly earlyTaskIds?: boolean;
  /** Takes the child's logs, errors and stderr. Default: the topology's logger, or `console`. */
  readonly logger?: Logger;
  /** Takes the child's `metrics` messages. */
  readonly onMetric?: (name: string, params: unknown) => void;
  /** What errors and logs call the component in a pipe. */
  readonly name?: string;
}

const isText = (value: unknown): boolean => typeof value === 'string' && !value.includes('\0');

export const FIELDS: Rule = [
  'an array of distinct field names',
  (names) =>
    Array.isArray(names) &&
    names.every((name) => TEXT[1](name) && name !== '__proto__') &&
    new Set(names).size === names.length,
];

export const SHELL_RULES: Rules<ShellOptions> = {
  outputFields: FIELDS,
  streams: [
    'an object of the fields of each stream but "default", such as { errors: ["reason"] }',
    (streams) =>
      isPlainObject(streams) &&
      !(DEFAULT_STREAM in streams) &&
      Object.values(streams).every(FIELDS[1]),
  ],
  conf: OBJECT,
  cwd: TEXT,
  env: [
    'an object of strings',
    (env) =>
      typeof env === 'object' &&
      env !== null &&
      Object.values(env).every((value) => value === undefined || isText(value)),
  ],
  maxRestarts: ['an integer of 0 or more, or Infinity', (n) => n === 0 || LIMIT[1](n)],
  hangTimeout: DURATION,
  earlyTaskIds: BOOLEAN,
  logger: LOGGER,
  onMetric: FUNCTION,
  name: TEXT,
};

export function toComponent(
  caller: string,
  command: string,
  args: readonly string[],
  options: ShellOptions & Pick<ShellComponent, 'inputFields'>,
): ShellComponent {
  check(caller, 'the command', command, TEXT);
  check(caller, 'the arguments', args, [
    'an array of strings',
    (list) => Array.isArray(list) && list.every(isText),
  ]);
  const { outputFields = [], streams = {}, conf = {}, inputFields, cwd, env } = options;
  writeJson(conf);
  return { command, args, outputFields, streams, inputFields, conf, cwd, env };
}

/** Such as `shellBolt(python3 split.py)`. */
export function defaultName(caller: string, { command, args }: ShellComponent): string {
  const words = [command, ...args.filter((arg) => /^[^\s-]\S*$/.test(arg)).slice(0, 1)];
  return `${caller}(${words.map((word) => word.split(/[\\/]/).at(-1)).join(' ')})`;
}
