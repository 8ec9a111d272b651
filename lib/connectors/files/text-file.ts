import { open, type FileHandle } from 'node:fs/promises';
import type { Chunk, Reading } from './chunk.ts';

/** The unit of reading, and of dividing a file among tasks. Checkpoints depend on its value. */
export const BLOCK = 64 * 1024;
export const HEAD = 4096;
/** Read past a block, so that its last line seldom needs a second read. */
const SLACK = 2048;

/** A regular file, read by position. */
export class TextFile {
  readonly path: string;
  readonly handle: FileHandle;
  private readonly reading: Reading;
  private head: Buffer = Buffer.alloc(0);

  private constructor(path: string, handle: FileHandle, reading: Reading) {
    this.path = path;
    this.handle = handle;
    this.reading = reading;
  }

  static async open(path: string, reading: Reading): Promise<TextFile> {
    return new TextFile(path, await open(path), reading);
  }

  static async with<T>(
    path: string,
    reading: Reading,
    use: (file: TextFile) => Promise<T>,
  ): Promise<T> {
    const file = await TextFile.open(path, reading);
    try {
      return await use(file);
    } finally {
      await file.handle.close();
    }
  }

  /** Fewer than `size` bytes only at the end of the file. */
  async read(offset: number, size: number): Promise<Buffer> {
    const bytes = Buffer.allocUnsafe(size);
    let filled = 0;
    while (filled < size) {
      const { bytesRead } = await this.handle.read(bytes, filled, size - filled, offset + filled);
      if (bytesRead === 0) break;
      filled += bytesRead;
    }
    return bytes.subarray(0, filled);
  }

  /**
   * The lines that start at `from` or later and before `until`, which may be none; or undefined if
   * the file ends before `from`. In a `growing` file, a line without its break is not there yet.
   */
  async lines(from: number, until: number, growing = false): Promise<Chunk | undefined> {
    const { charset, maxLineBytes } = this.reading;
    const base = Math.max(0, from - charset.unit);
    const limit = until - base;
    for (let size = limit + SLACK; ; size *= 4) {
      const bytes = await this.read(base, size);
      if (base + bytes.length <= from) return undefined;
      const start = from === 0 ? 0 : charset.nextStart(bytes, 0);
      if (start < 0 || start >= limit) return { path: this.path, offset: from, bytes: NOTHING };
      let end = charset.nextStart(bytes, limit - charset.unit);
      if (end < 0) {
        const overlong = bytes.length - limit > maxLineBytes + SLACK;
        if (bytes.length === size && !overlong) continue;
        end = growing && !overlong ? charset.lastStart(bytes) : bytes.length;
      }
      if (this.head.length < Math.min(HEAD, base + end)) {
        this.head = base === 0 ? Buffer.from(bytes.subarray(0, HEAD)) : await this.read(0, HEAD);
      }
      const { path, head } = this;
      return { path, offset: base + start, bytes: bytes.subarray(start, end), head };
    }
  }

  /** How many lines start at `from` or later and before `until`. */
  async count(from: number, until: number): Promise<number> {
    const { charset, signal } = this.reading;
    let count = 0;
    for (let at = from; at < until && !signal.aborted; at += 16 * BLOCK) {
      const chunk = await this.lines(at, Math.min(at + 16 * BLOCK, until));
      if (chunk) count += charset.ends(chunk.bytes).length;
    }
    return count;
  }
}

const NOTHING = Buffer.alloc(0);

/** The blocks `first`, `first + step`, … of a file. A line belongs to the block that it starts in. */
export interface Share {
  readonly first: number;
  readonly step: number;
}

/** The lines of one task's share of a file, from `offset` on. */
export async function* readShare(
  path: string,
  { first, step }: Share,
  offset: number,
  reading: Reading,
): AsyncGenerator<Chunk> {
  const file = await TextFile.open(path, reading);
  try {
    const passed = Math.max(0, Math.ceil((Math.floor(offset / BLOCK) - first) / step));
    for (let block = first + passed * step; !reading.signal.aborted; block += step) {
      const chunk = await file.lines(Math.max(offset, block * BLOCK), (block + 1) * BLOCK);
      if (!chunk) return;
      if (chunk.bytes.length > 0) yield chunk;
    }
  } finally {
    await file.handle.close();
  }
}
