import { isUtf8 } from 'node:buffer';

const LF = 10;
const CR = 13;

/**
 * Finds line breaks in encoded bytes, so that positions are byte offsets and only whole lines are
 * decoded. A break is LF, CRLF or CR. A CR that ends the bytes is undecided, as an LF may follow.
 */
export class Charset {
  readonly name: string;
  /** The bytes in one code unit. */
  readonly unit: number;
  private readonly fatal: boolean;

  constructor(encoding: string, fatal: boolean) {
    this.fatal = fatal;
    this.name = new TextDecoder(encoding).encoding;
    this.unit = this.name.startsWith('utf-16') ? 2 : 1;
  }

  /** Whether the code unit at `index` is part of a break. */
  breaksAt(bytes: Buffer, index: number): boolean {
    const code = this.at(bytes, index);
    return code === LF || code === CR;
  }

  /** The first index past `from` at which a line starts, or -1. */
  nextStart(bytes: Buffer, from: number): number {
    for (let index = from; index < bytes.length; index += this.unit) {
      if (this.endsLine(bytes, index)) return index + this.unit;
    }
    return -1;
  }

  /** The last index at which a line starts, or 0. */
  lastStart(bytes: Buffer): number {
    const { unit } = this;
    for (let end = bytes.length - (bytes.length % unit); end > 0; end -= unit) {
      if (this.endsLine(bytes, end - unit)) return end;
    }
    return 0;
  }

  /** Where each of the whole lines in `bytes` ends, with its break. */
  ends(bytes: Buffer): number[] {
    const ends = [];
    for (let end = 0; end < bytes.length; ends.push(end)) {
      end = this.nextStart(bytes, end);
      if (end < 0) end = bytes.length;
    }
    return ends;
  }

  /**
   * Decodes whole lines, and throws on bytes that are not valid. Each line is a string of its own:
   * V8 keeps a substring as a view, so one word kept as a key would keep its whole chunk alive.
   */
  split(bytes: Buffer, startOfFile: boolean): string[] {
    const lines: string[] = [];
    if (this.name === 'utf-8' && isUtf8(bytes)) {
      // Decoding line by line is faster, and keeps ASCII lines at one byte a character.
      eachLine(bytes.toString('latin1'), (start, end) =>
        lines.push(bytes.toString(undefined, start, end)),
      );
    } else {
      // Outside stream mode, some versions of Node decode windows-1252 as ISO 8859-1.
      const decoder = new TextDecoder(this.name, { fatal: this.fatal, ignoreBOM: true });
      const text = decoder.decode(bytes, { stream: true }) + decoder.decode();
      eachLine(text, (start, end) => lines.push(` ${text.slice(start, end)}`.slice(1)));
    }
    if (startOfFile && lines[0]?.startsWith('\uFEFF')) {
      if (bytes.length === (this.unit === 1 ? 3 : 2)) return [];
      lines[0] = lines[0].slice(1);
    }
    return lines;
  }

  private endsLine(bytes: Buffer, index: number): boolean {
    const code = this.at(bytes, index);
    if (code !== CR) return code === LF;
    const next = this.at(bytes, index + this.unit);
    return next !== LF && next !== -1;
  }

  private at(bytes: Buffer, index: number): number {
    if (index + this.unit > bytes.length) return -1;
    if (this.unit === 1) return bytes[index]!;
    return this.name === 'utf-16le' ? bytes.readUInt16LE(index) : bytes.readUInt16BE(index);
  }
}

function eachLine(text: string, take: (start: number, end: number) => void): void {
  const find = (char: string, from: number): number => {
    const index = text.indexOf(char, from);
    return index < 0 ? text.length : index;
  };
  for (let start = 0, lf = -1, cr = -1; start < text.length;) {
    if (lf < start) lf = find('\n', start);
    if (cr < start) cr = find('\r', start);
    const end = Math.min(lf, cr);
    take(start, end);
    start = lf === cr + 1 ? lf + 1 : end + 1;
  }
}
