/** Written out, because V8 then skips ahead and takes a third of the time of `\d{16}`. */
const LONG_NUMBER = new RegExp('\\d'.repeat(16));
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;
/** Marks the string that stands in for a bigint. No data can be expected to hold it. */
const TAG = `bigint${Math.random().toString(36).slice(2)}${Math.random().toString(36).slice(2)}:`;
const TAGGED = new RegExp(`"${TAG}(-?\\d+)"`, 'g');
/** Reading a bigint takes more than linear time. */
const MAX_DIGITS = 4096;

/** `JSON.parse`, but an integer that a number would round becomes a bigint. */
export function parseJson(text: string): unknown {
  const value: unknown = JSON.parse(text);
  if (!LONG_NUMBER.test(text)) return value;
  const tagged = text.replace(STRING_OR_NUMBER, (token) => {
    if (!/^-?\d{16,}$/.test(token) || Number.isSafeInteger(Number(token))) return token;
    if (token.length > MAX_DIGITS) throw new RangeError(`a number has over ${MAX_DIGITS} digits`);
    return `"${TAG}${token}"`;
  });
  if (tagged.length === text.length) return value;
  return JSON.parse(tagged, (_, item: unknown) =>
    typeof item === 'string' && item.startsWith(TAG) ? BigInt(item.slice(TAG.length)) : item,
  );
}

/** `JSON.stringify`, but bigints, Maps, Sets and errors keep their content. */
export function toJson(value: unknown): string {
  try {
    const text = JSON.stringify(value) ?? 'null';
    // A replacer is several times slower, so it runs only where something may have been lost.
    if (!mayLose(value)) return text;
  } catch {
    // A bigint. Anything else throws again below.
  }
  return JSON.stringify(value, keepContent).replace(TAGGED, '$1');
}

/** Only for what `JSON.stringify` has taken, which rules out a cycle short of a `toJSON`. */
function mayLose(value: unknown): boolean {
  if (typeof value !== 'object' || value === null) return false;
  if ('toJSON' in value) return !(value instanceof Date);
  if (Array.isArray(value)) return value.some(mayLose);
  if (value instanceof Map || value instanceof Set || value instanceof Error) return true;
  for (const name in value) {
    const field = (value as Record<string, unknown>)[name];
    if (typeof field === 'object' && Object.hasOwn(value, name) && mayLose(field)) return true;
  }
  return false;
}

function keepContent(_: string, value: unknown): unknown {
  if (typeof value === 'bigint') return `${TAG}${value}`;
  if (value instanceof Set) return [...value];
  if (value instanceof Map) {
    const named = [...value.keys()].every((key) => typeof key === 'string');
    return named ? Object.fromEntries(value) : [...value];
  }
  if (value instanceof Error) {
    const { name, message, code } = value as NodeJS.ErrnoException;
    return { name, code, message };
  }
  return value;
}
