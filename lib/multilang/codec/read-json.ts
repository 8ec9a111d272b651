import { show } from '../../errors/show.ts';

/** How deep arrays and objects may nest in a value that is written, or read the slow way. */
export const MAX_DEPTH = 500;

/** Matches wherever `JSON.parse` might round an integer. A match inside a string only costs time. */
const LONG_INTEGER = /[[,:]\s*-?\d{16}/;
const SPACE = /\s*/y;
const SCALAR = /-?(?:Infinity|\d+(\.\d+)?([eE][+-]?\d+)?)|true|false|null|NaN/y;
const WORDS: Record<string, unknown> = { true: true, false: false, null: null };
const STOPS = { '"': /["\\]/g, "'": /['\\]/g };
const ESCAPES: Record<string, string> = { b: '\b', f: '\f', n: '\n', r: '\r', t: '\t' };
/** Longer integers are refused, since `BigInt` takes more than linear time to read them. */
const MAX_DIGITS = 10_000;

/**
 * Reads a message in the JSON that Storm and its clients write: with `NaN` and `Infinity`, trailing
 * commas, single quotes and raw line breaks in strings. An integer that a number cannot hold
 * exactly becomes a bigint. Throws a `SyntaxError`.
 */
export function readJson(text: string): unknown {
  if (!LONG_INTEGER.test(text)) {
    try {
      return JSON.parse(text);
    } catch {
      // The lenient parser has the last word.
    }
  }
  return new LenientParser(text).document();
}

class LenientParser {
  private readonly text: string;
  private at = 0;

  constructor(text: string) {
    this.text = text;
  }

  document(): unknown {
    const value = this.value(0);
    if (this.peek() !== undefined) throw this.unexpected();
    return value;
  }

  private value(depth: number): unknown {
    if (depth > MAX_DEPTH) throw new SyntaxError(`it nests more than ${MAX_DEPTH} levels deep`);
    const first = this.peek();
    if (first === '[') return this.list(']', () => this.value(depth + 1));
    if (first === '{') return Object.fromEntries(this.list('}', () => this.entry(depth + 1)));
    return first === '"' || first === "'" ? this.string() : this.scalar();
  }

  private list<T>(closer: string, item: () => T): T[] {
    const items: T[] = [];
    this.at++;
    while (this.peek() !== closer) {
      items.push(item());
      if (this.peek() !== closer) this.skip(',');
    }
    this.at++;
    return items;
  }

  private entry(depth: number): [string, unknown] {
    const name = this.string();
    this.skip(':');
    return [name, this.value(depth)];
  }

  private string(): string {
    const { text } = this;
    const quote = this.peek();
    if (quote !== '"' && quote !== "'") throw this.unexpected();
    const stop = STOPS[quote];
    let result = '';
    for (let from = this.at + 1; ;) {
      stop.lastIndex = from;
      if (!stop.test(text)) throw new SyntaxError('a string is not closed');
      this.at = stop.lastIndex;
      result += text.slice(from, this.at - 1);
      if (text[this.at - 1] === quote) return result;
      const escape = text.charAt(this.at);
      if (escape === 'u') {
        const code = text.slice(this.at + 1, this.at + 5);
        if (!/^[\da-f]{4}$/i.test(code)) throw this.unexpected();
        result += String.fromCharCode(parseInt(code, 16));
        from = this.at + 5;
      } else {
        result += ESCAPES[escape] ?? escape;
        from = this.at + 1;
      }
    }
  }

  private scalar(): unknown {
    SCALAR.lastIndex = this.at;
    const match = SCALAR.exec(this.text);
    if (!match) throw this.unexpected();
    this.at = SCALAR.lastIndex;
    const [token, fraction, exponent] = match;
    if (token in WORDS) return WORDS[token];
    const number = Number(token);
    if (fraction || exponent || Number.isSafeInteger(number) || !/\d/.test(token)) return number;
    if (token.length > MAX_DIGITS)
      throw new SyntaxError(`an integer has over ${MAX_DIGITS} digits`);
    return BigInt(token);
  }

  private peek(): string | undefined {
    SPACE.lastIndex = this.at;
    SPACE.test(this.text);
    this.at = SPACE.lastIndex;
    return this.text[this.at];
  }

  private skip(character: string): void {
    if (this.peek() !== character) throw this.unexpected();
    this.at++;
  }

  private unexpected(): SyntaxError {
    const rest = this.text.slice(this.at, this.at + 20);
    return new SyntaxError(rest ? `${show(rest)} is not JSON` : 'it ends too early');
  }
}
