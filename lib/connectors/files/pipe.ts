import { constants, createReadStream, fstatSync, openSync, statSync } from 'node:fs';
import type { Readable } from 'node:stream';
import { isMainThread } from 'node:worker_threads';
import type { Chunk, Reading } from './chunk.ts';

export const STDIN = '-';

/**
 * The lines of standard input or of a named pipe. What was taken from a pipe cannot be read again,
 * so after an abort the whole lines among it still come out.
 */
export async function* readPipe(path: string, reading: Reading): AsyncGenerator<Chunk> {
  const { charset, maxLineBytes, signal } = reading;
  const stream = await openPipe(path);
  const name = path === STDIN ? 'stdin' : path;
  let offset = 0;
  /** The start of a line. `edge` is its last bytes, which the next ones may turn into a break. */
  let held: Buffer[] = [];
  let heldSize = 0;
  let edge: Buffer = Buffer.alloc(0);
  const take = (last: Buffer): Chunk => {
    const chunk = { path: name, offset, bytes: Buffer.concat([...held, last]) };
    offset += chunk.bytes.length;
    [held, heldSize] = [[], 0];
    return chunk;
  };
  for await (const piece of pieces(stream, signal)) {
    let bytes = Buffer.concat([edge, piece]);
    const cut = charset.lastStart(bytes);
    if (cut > 0) yield take(bytes.subarray(0, cut));
    bytes = bytes.subarray(cut);
    const settled = Math.max(0, bytes.length - (bytes.length % charset.unit) - charset.unit);
    held.push(bytes.subarray(0, settled));
    heldSize += settled;
    edge = bytes.subarray(settled);
    if (heldSize > maxLineBytes + 4) return yield take(edge);
  }
  if (stream.readableEnded && edge.length > 0) yield take(edge);
}

/** A stream's own iterator would drop what it has buffered when it is aborted. */
async function* pieces(stream: Readable, signal: AbortSignal): AsyncGenerator<Buffer> {
  let wake = (): void => undefined;
  const stir = (): void => wake();
  stream.on('readable', stir).on('end', stir).on('error', stir);
  signal.addEventListener('abort', stir);
  try {
    for (let last = false; !last;) {
      last = signal.aborted;
      const piece = stream.read() as Buffer | null;
      if (piece) yield piece;
      else if (stream.errored) throw stream.errored;
      else if (stream.readableEnded || stream.destroyed) return;
      else if (!last) await new Promise<void>((resolve) => (wake = resolve));
    }
  } finally {
    signal.removeEventListener('abort', stir);
    stream.destroy();
  }
}

/**
 * A worker thread's `process.stdin` is not the process's. Pipes are read as sockets, because a read
 * through `fs` cannot be cancelled and would keep the process from exiting.
 */
async function openPipe(path: string): Promise<Readable> {
  if (path === STDIN && isMainThread) return process.stdin;
  const stats = path === STDIN ? fstatSync(0) : statSync(path);
  const fd = path === STDIN ? 0 : openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
  const [{ Socket }, tty] = await Promise.all([import('node:net'), import('node:tty')]);
  if (tty.isatty(fd)) return new tty.ReadStream(fd);
  if (stats.isFIFO() || stats.isSocket())
    return new Socket({ fd, readable: true, writable: false });
  return createReadStream('', { fd, autoClose: fd !== 0 });
}
