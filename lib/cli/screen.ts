const ERASE_BELOW = '\x1b[J';
/** Unlike a line feed, this keeps the column. It scrolls at the bottom. */
const DOWN = '\x1bD';
const UP = '\x1b[A';
const SAVE = '\x1b7';
const RESTORE = '\x1b8';

/**
 * Takes over the process's two output streams. Standard output is kept for data, so whatever else
 * is printed there, by any thread, goes to standard error. A live table stays below all of it.
 */
export class Screen {
  private readonly stdout = process.stdout.write.bind(process.stdout);
  private readonly stderr = process.stderr.write.bind(process.stderr);
  private drawn = false;
  private table: readonly string[] = [];

  constructor() {
    process.on('exit', () => this.show([]));
    process.stdout.write = process.stderr.write = ((
      ...args: Parameters<typeof process.stderr.write>
    ): boolean => {
      this.erase();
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

  /** Keeps `lines` below the cursor until the next call. */
  show(lines: readonly string[]): void {
    this.table = lines;
    if (this.drawn || lines.length > 0) this.draw();
  }

  /** The cursor stays where it was, so an erase takes nothing that was typed or printed. */
  private draw(): void {
    const columns = process.stderr.columns || 80;
    const shown = this.table.slice(0, (process.stderr.rows || 24) - 1);
    const text = shown.map((line) => `\r\n${line.slice(0, columns - 1)}`).join('');
    const room = `${DOWN.repeat(shown.length)}${UP.repeat(shown.length)}`;
    this.stderr(`${ERASE_BELOW}${room}${SAVE}${text}${RESTORE}`);
    this.drawn = shown.length > 0;
  }

  /** Makes way for other text, and draws the table again after it. */
  private erase(): void {
    if (!this.drawn) return;
    this.stderr(ERASE_BELOW);
    this.drawn = false;
    setImmediate(() => this.show(this.table));
  }
}

export function isClosedPipe(error: unknown): boolean {
  const { code } = Object(error) as { code?: string };
  return code === 'EPIPE' || code === 'ECONNRESET';
}
