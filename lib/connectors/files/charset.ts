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
  private readonly decoder: TextDecoder;

  constructor(encoding: string, fatal: boolean) {
    this.decoder = new TextDecoder(encoding, { fatal, ignoreBOM: true });
    this.name = this.decoder.encoding;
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

  /** Decodes whole lines. Throws on bytes that are not valid. */
  split(bytes: Buffer, startOfFile: boolean): string[] {
    const { decoder } = this;
    // Outside stream mode, some versions of Node decode windows-1252 as ISO 8859-1.
    let text =
      this.name === 'utf-8'
        ? decoder.decode(bytes)
        : decoder.decode(bytes, { stream: true }) + decoder.decode();
    if (startOfFile && text.startsWith('\uFEFF')) text = text.slice(1);
    const lines = text.includes('\r') ? text.split(/\r\n?|\n/) : text.split('\n');
    if (lines.at(-1) === '') lines.pop();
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
