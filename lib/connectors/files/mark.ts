import { crc32 } from 'node:zlib';
import { StormError } from '../../errors/storm-error.ts';
import type { Chunk, Reading } from './chunk.ts';
import { HEAD, TextFile } from './text-file.ts';

/**
 * A place between two lines of a file. It knows the file by content, not by name or inode, so a
 * file that was moved, copied or appended to is still the same one.
 */
export interface Mark {
  readonly offset: number;
  /** How many lines come before it, if the task has counted them. */
  readonly line?: number;
  /** Checksums of the file's first bytes, and of the `tailSize` bytes before `offset`. */
  readonly head: number;
  readonly tail: number;
  readonly tailSize: number;
}

/** The mark after the first `size` bytes of a chunk. */
export function markIn(chunk: Chunk, size: number): Mark {
  const offset = chunk.offset + size;
  const tail = chunk.bytes.subarray(Math.max(0, size - HEAD), size);
  const head = crc32(chunk.head!.subarray(0, offset));
  return { offset, head, tail: crc32(tail), tailSize: tail.length };
}

export async function holds(file: TextFile, mark: Mark): Promise<boolean> {
  const [head, tail] = await Promise.all([
    file.read(0, Math.min(HEAD, mark.offset)),
    file.read(mark.offset - mark.tailSize, mark.tailSize),
  ]);
  return tail.length === mark.tailSize && crc32(head) === mark.head && crc32(tail) === mark.tail;
}

/** Refuses a file in which reading cannot go on from `mark`. */
export function verify(path: string, mark: Mark, reading: Reading): Promise<void> {
  const { charset, component } = reading;
  return TextFile.with(path, reading, async (file) => {
    if (!(await holds(file, mark))) {
      const problem = `${path} is not the file that the checkpoint had read ${mark.offset} bytes of: it was replaced, edited or cut short.`;
      throw inputChanged(component, problem, path);
    }
    const { unit } = charset;
    const around = await file.read(mark.offset - unit, 2 * unit);
    if (around.length > unit && !charset.breaksAt(around, 0) && !charset.breaksAt(around, unit)) {
      const problem = `the last line of ${path} had no line break when it was read, and has grown since. Use follow for a file that is still being written.`;
      throw inputChanged(component, problem, path);
    }
  });
}

export function inputChanged(component: string, problem: string, value: unknown): StormError {
  const message = `${problem} To resume, put the input back as it was; to start again, use a new state directory.`;
  return new StormError('INPUT_CHANGED', message, { component, value });
}
