import { toJson } from '../connectors/files/json.ts';
import type { Output } from '../runtime/run.ts';
import { DEFAULT_STREAM } from '../tuple/stream.ts';

/** Characters at which a write goes out without waiting for the end of the turn. */
const FULL = 64 * 1024;

/** Gathers outputs into large writes. Each waits, and keeps its tree open, until its write is done. */
export class OutputWriter {
  private readonly send: (text: string) => Promise<void>;
  private text = '';
  private written: Promise<void> | undefined;
  private settle: ((sent: Promise<void>) => void) | undefined;
  private last: Promise<unknown> = Promise.resolve();
  private component = '';
  private stream = '';
  private prefix = '';

  constructor(send: (text: string) => Promise<void>) {
    this.send = send;
  }

  readonly write = ({ component, stream, value }: Output): Promise<void> => {
    if (component !== this.component || stream !== this.stream) {
      const named = stream === DEFAULT_STREAM ? { component } : { component, stream };
      this.prefix = `${JSON.stringify(named).slice(0, -1)},"value":`;
      this.component = component;
      this.stream = stream;
    }
    this.text += `${this.prefix}${toJson(value)}}\n`;
    const written = this.written ?? this.begin();
    if (this.text.length >= FULL) this.flush();
    return written;
  };

  /** Resolves once all that was given has been written, or has failed to be. */
  async close(): Promise<void> {
    this.flush();
    await this.last;
  }

  private begin(): Promise<void> {
    setImmediate(() => this.flush());
    this.written = new Promise((resolve) => (this.settle = resolve));
    this.last = this.written.catch(() => undefined);
    return this.written;
  }

  private flush(): void {
    if (!this.written) return;
    this.settle!(this.send(this.text));
    this.written = undefined;
    this.text = '';
  }
}
