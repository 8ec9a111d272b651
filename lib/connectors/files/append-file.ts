import { closeSync, fdatasync, fstatSync, mkdirSync, openSync, readSync, writeSync } from 'node:fs';
import { dirname } from 'node:path';
import { promisify } from 'node:util';

/**
 * A file of lines that several tasks, threads or processes add to. Each text goes out in one write
 * in append mode, which a local file system does not interleave with another.
 */
export class AppendFile {
  private readonly fd: number;
  private readonly regular: boolean;
  private flushing: Promise<unknown> = Promise.resolve();
  private queued: Promise<void> | undefined;

  constructor(path: string) {
    mkdirSync(dirname(path), { recursive: true });
    this.fd = openSync(path, 'a+');
    const stats = fstatSync(this.fd);
    this.regular = stats.isFile();
    if (!this.regular || stats.size === 0) return;
    // An editor or a crash may have left the last line open, which would spoil the next one.
    const last = Buffer.alloc(1);
    readSync(this.fd, last, 0, 1, stats.size - 1);
    if (last[0] !== 10) this.write('\n');
  }

  write(text: string): void {
    const bytes = Buffer.from(text);
    for (let done = 0; done < bytes.length;) done += writeSync(this.fd, bytes, done);
  }

  /** Resolves once what was written would survive a power cut. Callers who wait share one sync. */
  flush(): Promise<void> {
    if (!this.regular) return Promise.resolve();
    if (this.queued) return this.queued;
    this.queued = this.flushing.then(() => {
      this.queued = undefined;
      return promisify(fdatasync)(this.fd);
    });
    this.flushing = this.queued.catch(() => undefined);
    return this.queued;
  }

  async close(): Promise<void> {
    await this.flushing;
    closeSync(this.fd);
  }
}
