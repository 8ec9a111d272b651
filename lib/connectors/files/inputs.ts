import { statSync } from 'node:fs';
import { messageOf } from '../../errors/show.ts';
import { isStormError, StormError } from '../../errors/storm-error.ts';
import type { Feed } from '../../spout/source.ts';
import type { Chunk, Reading } from './chunk.ts';
import { follow } from './follow.ts';
import { inputChanged, verify, type Mark } from './mark.ts';
import { readPipe, STDIN } from './pipe.ts';
import { readShare } from './text-file.ts';

/** The place in a log that has had no line yet: a modification time, in nanoseconds. */
export interface Unread {
  readonly since: string;
}

/** A task's place in its files, which are known by their order in the list. */
export interface Position {
  readonly taskCount: number;
  readonly follow: boolean;
  readonly marks: readonly (Mark | Unread | null)[];
}

/** One task's part in one of the paths. */
export interface Input {
  readonly index: number;
  readonly path: string;
  readonly kind: 'file' | 'log' | 'pipe';
  readonly chunks: AsyncGenerator<Chunk>;
  /** Where the task resumed, or where it last left this input for another. */
  mark: Mark | undefined;
  readonly unread: Unread | undefined;
  /** The last offset before which the lines have been counted, and their number. */
  counted: { readonly offset: number; readonly line: number };
  /** True while a log has no more lines. */
  caughtUp: boolean | 'ended';
}

export interface Selection {
  readonly paths: readonly string[];
  readonly follow: boolean;
  readonly allowGaps: boolean;
}

/** Tasks take turns at the blocks of a file. A log or a pipe has one reader. */
export function divide(selection: Selection, feed: Feed, reading: Reading): Input[] {
  const { taskIndex, taskCount } = feed.task;
  const marks = savedMarks(selection, feed, reading);
  return selection.paths.flatMap((path, index): Input[] => {
    const saved = marks[index];
    const mark = saved && 'offset' in saved ? saved : undefined;
    const earlier = saved && 'since' in saved ? saved : undefined;
    const kind = kindOf(path, selection.follow, mark, reading);
    const first = (taskIndex + taskCount - (index % taskCount)) % taskCount;
    if (kind !== 'file' && first !== 0) return [];
    const unread = kind === 'log' && !mark ? (earlier ?? unreadNow(path)) : undefined;
    const since = earlier && BigInt(earlier.since);
    const caughtUp = (now: boolean): void => {
      input.caughtUp = now;
      if (now) feed.wake();
    };
    const chunks =
      kind === 'file'
        ? readShare(path, { first, step: taskCount }, mark?.offset ?? 0, reading)
        : kind === 'log'
          ? follow(path, mark, { since, allowGaps: selection.allowGaps, caughtUp }, reading)
          : readPipe(path, reading);
    const counted =
      mark?.line === undefined ? { offset: 0, line: 0 } : { offset: mark.offset, line: mark.line };
    const input: Input = { index, path, kind, chunks, mark, unread, counted, caughtUp: false };
    return [input];
  });
}

function unreadNow(path: string): Unread {
  const { mtimeNs, size } = statSync(path, { bigint: true });
  return { since: String(size > 0n ? mtimeNs - 1n : mtimeNs) };
}

/** Refuses a changed file before any line of any file is read. */
export async function verifyAll(inputs: readonly Input[], reading: Reading): Promise<void> {
  for (const { kind, path, mark } of inputs) {
    if (kind === 'file' && mark) await verify(path, mark, reading);
  }
}

function savedMarks(selection: Selection, feed: Feed, { component }: Reading): Position['marks'] {
  const saved = feed.position as Position | undefined;
  if (!saved) return [];
  const { paths } = selection;
  const { taskCount } = feed.task;
  if (saved.marks.length > paths.length) {
    const problem = `the checkpoint was reading ${saved.marks.length} files, and now there are ${paths.length}.`;
    throw inputChanged(component, problem, paths);
  }
  if (saved.taskCount !== taskCount || (taskCount > 1 && saved.follow !== selection.follow)) {
    const problem = `the checkpoint divided the files among ${saved.taskCount} tasks with follow ${saved.follow ? 'on' : 'off'}, and cannot divide them anew.`;
    throw inputChanged(component, problem, paths);
  }
  return saved.marks;
}

function kindOf(
  path: string,
  following: boolean,
  mark: Mark | undefined,
  { component }: Reading,
): Input['kind'] {
  // A log may be missing for now, in the middle of a rotation.
  if (following && mark) return 'log';
  const stats = path === STDIN ? undefined : statSync(path);
  if (stats?.isFile()) return following ? 'log' : 'file';
  if (stats?.isDirectory()) {
    const message = `${path} is a folder. List the files in it.`;
    throw new StormError('READ_FAILED', message, { component, value: path });
  }
  if (mark) throw inputChanged(component, `${path} is a pipe, not the checkpoint's file.`, path);
  return 'pipe';
}

export function readFailed(component: string, cause: unknown, path?: string): StormError {
  if (isStormError(cause)) return cause;
  const { code, path: value = path } = cause as NodeJS.ErrnoException;
  const message =
    code === 'ENOENT'
      ? `there is no file ${value}. Relative paths start at ${process.cwd()}.`
      : `${value} cannot be read: ${messageOf(cause)}`;
  return new StormError('READ_FAILED', message, { component, value, cause });
}
