const ERASE_DOWN = '\r\x1b[J';

/**
 * Takes over the process's two output streams. Standard output is kept for data, so whatever else
 * is printed there, by any thread, goes to standard error. A live table stays below all of it.
 */
export class Screen {
  private readonly stdout = process.stdout.write.bind(process.stdout);
  private readonly stderr = process.stderr.write.bind(process.stderr);
  private drawn = false;
  private midLine = false;

  constructor() {
    process.stdout.write = process.stderr.write = ((
      ...args: Parameters<typeof process.stderr.write>
    ): boolean => {
      const [text] = args;
      this.erase();
      if (text.length > 0) this.midLine = text.at(-1) !== '\n' && text.at(-1) !== 10;
      this.stderr(...args);
      // A writer that was told to wait would wait for a drain of the wrong stream.
      return true;
    }) as typeof process.stderr.write;
  }

  /** Writes to the real standard output. */
  data(text: string): Promise<void> {
    if (process.stdout.isTTY) this.erase();
    return new Promise((resolve, reject) => {
      this.stdout(text, (error) => (error ? reject(error) : resolve()));
    });
  }

  /** The cursor returns to the top, so an erase never takes what another process has printed. */
  draw(lines: readonly string[]): void {
    if (this.midLine) return;
    const columns = process.stderr.columns || 80;
    const shown = lines.slice(0, Math.max(1, (process.stderr.rows || 24) - 1));
    const text = shown.map((line) => `${line.slice(0, columns - 1)}\n`).join('');
    this.stderr(`${ERASE_DOWN}${text}\x1b[${shown.length}A`);
    this.drawn = true;
  }

  erase(): void {
    if (this.drawn) this.stderr(ERASE_DOWN);
    this.drawn = false;
  }
}

export function isClosedPipe(error: unknown): boolean {
  const { code } = Object(error) as { code?: string };
  return code === 'EPIPE' || code === 'ECONNRESET';
}
