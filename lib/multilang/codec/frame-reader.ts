import { StringDecoder } from 'node:string_decoder';
import { messageOf, show } from '../../errors/show.ts';
import { StormError } from '../../errors/storm-error.ts';
import { readCommonFrame } from './common-frames.ts';
import { readJson } from './read-json.ts';

/** The longest message that is read or written, in characters. */
export const MAX_FRAME = 64 * 2 ** 20;

/** The longest start of a terminator, `\nend\r`, that a chunk can end with. */
const OVERLAP = 5;
/** CRAN's Storm package does not escape the text that it logs. */
const RAW_LOG = /^\{"command": "log","msg": "(.*)"\}$/s;

/**
 * Cuts bytes into messages: JSON, then a line `end`. Each character is searched once, however the
 * input is chunked.
 */
export class FrameReader {
  private readonly onMessage: (message: unknown) => void;
  private readonly maxFrame: number;
  private readonly decoder = new StringDecoder('utf8');
  /** The unfinished frame is `head + tail`, from the line break before it. `head` is searched. */
  private head = '';
  private tail = '\n';

  constructor(onMessage: (message: unknown) => void, maxFrame = MAX_FRAME) {
    this.onMessage = onMessage;
    this.maxFrame = maxFrame;
  }

  /** What has come since the last whole message. */
  get unfinished(): string {
    return (this.head + this.tail).trim();
  }

  /** Delivers each message that `chunk` completes. After a `BAD_FRAME` error, read no further. */
  push(chunk: Uint8Array): void {
    const text = this.tail + this.decoder.write(chunk);
    let start = 0;
    for (let at = text.indexOf('\nend'); at >= 0; at = text.indexOf('\nend', at + 4)) {
      const lineEnd = text.charCodeAt(at + 4) === 13 ? at + 5 : at + 4;
      if (text.charCodeAt(lineEnd) !== 10) continue;
      const frame = this.head + text.slice(start, at);
      this.head = '';
      start = lineEnd;
      this.deliver(frame);
    }
    const cut = Math.max(start, text.length - OVERLAP);
    this.head += text.slice(start, cut);
    this.tail = text.slice(cut);
    this.checkLength(this.head);
  }

  private deliver(frame: string): void {
    this.checkLength(frame);
    let message: unknown;
    try {
      message = readCommonFrame(frame) ?? readJson(frame);
    } catch (cause) {
      const value = frame.trim();
      if (value === '') return;
      const log = RAW_LOG.exec(value);
      if (!log) {
        const text = `${show(value)} is not a multilang message: ${messageOf(cause)}.`;
        throw new StormError('BAD_FRAME', text, { value, cause });
      }
      message = { command: 'log', msg: log[1] };
    }
    this.onMessage(message);
  }

  private checkLength(frame: string): void {
    // The line break before the frame is no part of it.
    if (frame.length - 1 <= this.maxFrame) return;
    const message = `${show(frame.slice(1, 60))} goes on for over ${this.maxFrame} characters without a line "end".`;
    throw new StormError('BAD_FRAME', message);
  }
}
