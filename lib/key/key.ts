import { isPlainObject, show } from '../errors/show.ts';
import { StormError } from '../errors/storm-error.ts';

/** The tuple came through no keyed grouping. */
export const NO_KEY: symbol = Symbol.for('rxstorm.noKey');
/** The tuple is for every key of its task, as a tick is. */
export const EVERY_KEY: symbol = Symbol.for('rxstorm.everyKey');
/** In a keyed task, the tuple belongs to no one key: a batch or a nested grouping has mixed them. */
export const LOST_KEY: symbol = Symbol.for('rxstorm.lostKey');

/** A date, bytes, an array or an object. Two have the same `id` exactly when their content is equal. */
export interface CompositeKey {
  readonly id: string;
  readonly value: unknown;
}

/** A key in the form that travels with a tuple. The only symbols are the three above. */
export type Key = string | number | bigint | boolean | null | undefined | CompositeKey | symbol;

const MAX_DEPTH = 64;

export function toKey(value: unknown): Key {
  if (typeof value === 'string' || typeof value === 'number') return value;
  if (value === null || value === undefined || typeof value === 'boolean') return value;
  if (typeof value === 'bigint') return value;
  return { id: encode(value, 0), value };
}

export function isComposite(key: Key): key is CompositeKey {
  return typeof key === 'object' && key !== null;
}

/** A key that is fit to keep. V8 holds a long substring as a view of its parent, such as a file's chunk. */
export function ownKey(key: Key): Key {
  return typeof key === 'string' && key.length > 12 ? ` ${key}`.slice(1) : key;
}

/** The key as the user's function or field gave it. */
export function keyValue(key: Key): unknown {
  if (typeof key === 'symbol') return undefined;
  return isComposite(key) ? key.value : key;
}

/** A text that is the same for equal keys and differs for all others. */
export function keyId(key: Key): string {
  if (typeof key === 'symbol') return '';
  return isComposite(key) ? key.id : encode(key, 0);
}

// Every form delimits itself, so that a concatenation can be read in only one way.
function encode(value: unknown, depth: number): string {
  if (typeof value === 'string') return `${value.length}:${value}`;
  if (typeof value === 'number') return `${value};`;
  if (typeof value === 'bigint') return `${value}n`;
  if (value === null || value === undefined || typeof value === 'boolean') return `${value};`;
  if (depth > MAX_DEPTH) throw invalidKey(value, `is circular or over ${MAX_DEPTH} levels deep`);
  if (Array.isArray(value)) {
    let id = '[';
    for (const item of value) id += encode(item, depth + 1);
    return `${id}]`;
  }
  if (isPlainObject(value)) {
    let id = '{';
    for (const name of Object.keys(value).sort()) {
      id += encode(name, depth) + encode(value[name], depth + 1);
    }
    return `${id}}`;
  }
  if (value instanceof Date) return `@${value.getTime()};`;
  if (value instanceof ArrayBuffer) return `<${new Uint8Array(value).join()}>`;
  if (ArrayBuffer.isView(value)) {
    return `<${new Uint8Array(value.buffer, value.byteOffset, value.byteLength).join()}>`;
  }
  throw invalidKey(value, 'has no content to compare');
}

function invalidKey(value: unknown, reason: string): StormError {
  return new StormError(
    'INVALID_KEY',
    `the key ${show(value)} ${reason}. Use primitives, dates, bytes, arrays and plain objects.`,
    { value, permanent: true },
  );
}
