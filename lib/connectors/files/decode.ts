import { StormError } from '../../errors/storm-error.ts';
import type { Chunk, Reading } from './chunk.ts';

export interface Decoded {
  readonly lines: string[];
  /** Why the line after `lines` cannot be read, given its number in the file. */
  readonly fault?: (line: number) => StormError;
}

/** The lines of a chunk, up to the first that is too long or not valid in the encoding. */
export function decode({ bytes, offset, path }: Chunk, reading: Reading): Decoded {
  const { charset, maxLineBytes, component } = reading;
  if (bytes.length <= maxLineBytes) {
    try {
      return { lines: charset.split(bytes, offset === 0) };
    } catch {
      // The search below finds the line at fault.
    }
  }
  const lines: string[] = [];
  const stop = (code: string, problem: string, details = {}): Decoded => ({
    lines,
    fault: (line) =>
      new StormError(code, `line ${line} of ${path} ${problem}`, {
        component,
        value: path,
        ...details,
      }),
  });
  let start = 0;
  for (const end of charset.ends(bytes)) {
    let stripped = end;
    while (stripped > start && charset.breaksAt(bytes, stripped - charset.unit)) {
      stripped -= charset.unit;
    }
    if (stripped - start > maxLineBytes) {
      const problem = `is longer than ${maxLineBytes} bytes. If the file does consist of lines, raise the maxLineBytes option.`;
      return stop('LINE_TOO_LONG', problem);
    }
    try {
      lines.push(...charset.split(bytes.subarray(start, end), offset + start === 0));
    } catch (cause) {
      const problem = `is not valid ${charset.name}. Set the encoding option to the file's encoding, such as 'windows-1252' or 'utf-16le', or set replaceInvalid to read past damaged bytes.`;
      return stop('INVALID_ENCODING', problem, { cause });
    }
    start = end;
  }
  return { lines };
}
