import type { BigIntStats } from 'node:fs';
import { readdir, stat } from 'node:fs/promises';
import { basename, dirname, join, parse } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Chunk, Reading } from './chunk.ts';
import { holds, inputChanged, markIn, type Mark } from './mark.ts';
import { BLOCK, TextFile } from './text-file.ts';

/** Milliseconds between looks at a log. The wait doubles while nothing comes. */
const MIN_WAIT = 5;
const MAX_WAIT = 250;
const COMPRESSED = /\.(gz|bz2|xz|zst)$/;

export interface Following {
  /** Without a mark: files that were rotated away and written after this time are read first. */
  readonly since: bigint | undefined;
  readonly allowGaps: boolean;
  readonly caughtUp: (now: boolean) => void;
}

/** The lines of a log from `mark` on, through rotations by renaming or by copying and truncating. */
export async function* follow(
  path: string,
  mark: Mark | undefined,
  { since, allowGaps, caughtUp }: Following,
  reading: Reading,
): AsyncGenerator<Chunk> {
  const { signal, component, logger } = reading;
  let file = mark && (await findMarked(path, mark, reading));
  if (mark && !file) {
    const problem = `${path} is not the log that the checkpoint had read ${mark.offset} bytes of, nor is any file beside it, so lines may have been missed.`;
    if (!allowGaps) throw inputChanged(component, `${problem} allowGaps accepts that.`, path);
    logger.warn(`${component}: ${problem}`);
    mark = undefined;
  }
  const missed = file || since === undefined ? [] : await rotatedAfter(path, since);
  file ??= await TextFile.open(missed.find((name) => !COMPRESSED.test(name)) ?? path, reading);
  /** The file after this one, once the writer has moved on to it. */
  let next: TextFile | undefined;
  try {
    while (!signal.aborted) {
      const before = await file.handle.stat({ bigint: true });
      const offset = mark?.offset ?? 0;
      const chunk = await file.lines(offset, offset + BLOCK, !next);
      // Checked after the read, which may have met what was written after a truncation.
      if (mark && !(await holds(file, mark))) {
        const copy = await findMarked(path, mark, reading);
        if (!copy) {
          logger.warn(`${component}: ${path} was truncated, and is read again from its start.`);
          mark = undefined;
        }
        const truncated = file;
        file = copy ?? (await TextFile.open(path, reading));
        await truncated.handle.close();
      } else if (chunk?.bytes.length) {
        mark = markIn(chunk, chunk.bytes.length);
        caughtUp(false);
        yield chunk;
      } else if (next) {
        await file.handle.close();
        [file, next, mark] = [next, undefined, undefined];
      } else {
        caughtUp(true);
        next = await awaitChange(path, file, before, reading);
      }
    }
  } finally {
    await file.handle.close();
    await next?.handle.close();
  }
}

/** Returns once `file` has changed, or with its successor. */
async function awaitChange(
  path: string,
  file: TextFile,
  before: BigIntStats,
  reading: Reading,
): Promise<TextFile | undefined> {
  const { signal } = reading;
  for (let wait = MIN_WAIT; !signal.aborted; wait = Math.min(wait * 2, MAX_WAIT)) {
    const [now, named] = await Promise.all([file.handle.stat({ bigint: true }), statOf(path)]);
    if (now.size !== before.size || now.mtimeNs !== before.mtimeNs) break;
    if (named?.ino !== now.ino) {
      // A writer keeps to the renamed file until it is told to reopen, so an empty one must wait.
      const later = await rotatedAfter(path, now.mtimeNs, now.ino);
      const at = later.findIndex((name) => !COMPRESSED.test(name));
      const successor = later[at] ?? (named?.size ? path : undefined);
      if (successor) {
        for (const name of at < 0 ? later : later.slice(0, at)) {
          reading.logger.warn(
            `${reading.component}: ${name} is compressed, so lines in it may have been missed.`,
          );
        }
        return TextFile.open(successor, reading);
      }
    }
    await sleep(wait, undefined, { signal }).catch(() => undefined);
  }
  return undefined;
}

/** `app.log.1`, `app.log-20240131` and so on, if written after `time`. Oldest first. */
async function rotatedAfter(path: string, time: bigint, besides?: bigint): Promise<string[]> {
  const name = basename(path);
  const rotated = await siblings(
    path,
    (other) =>
      other.startsWith(name) &&
      /^[._-]\d[\d._T-]*$/.test(other.slice(name.length).replace(COMPRESSED, '')),
  );
  return rotated
    .filter(({ stats }) => stats.mtimeNs > time && stats.ino !== besides)
    .map((file) => file.path)
    .reverse();
}

/** Opens the log, or the rotated file beside it, that `mark` is in. */
async function findMarked(
  path: string,
  mark: Mark,
  reading: Reading,
): Promise<TextFile | undefined> {
  const { name, base } = parse(path);
  const own = await siblings(path, (other) => other === base);
  const others = await siblings(path, (other) => other !== base && other.startsWith(name));
  for (const candidate of [...own, ...others]) {
    const file = await TextFile.open(candidate.path, reading);
    if (await holds(file, mark)) return file;
    await file.handle.close();
  }
  return undefined;
}

/** The files with content in the folder of `path` whose names pass `test`, newest first. */
async function siblings(
  path: string,
  test: (name: string) => boolean,
): Promise<{ path: string; stats: BigIntStats }[]> {
  const folder = dirname(path);
  const found = [];
  for (const name of (await readdir(folder)).filter(test)) {
    const stats = await statOf(join(folder, name));
    if (stats?.isFile() && stats.size > 0) found.push({ path: join(folder, name), stats });
  }
  return found.sort((a, b) => Number(b.stats.mtimeNs - a.stats.mtimeNs));
}

/** In the middle of a rotation, a name may have no file. */
function statOf(path: string): Promise<BigIntStats | undefined> {
  return stat(path, { bigint: true }).catch((error: NodeJS.ErrnoException) => {
    if (error.code !== 'ENOENT') throw error;
    return undefined;
  });
}
