import { show } from '../../errors/show.ts';
import { StormError } from '../../errors/storm-error.ts';
import { MAX_DEPTH } from './read-json.ts';

// oxlint-disable-next-line no-control-regex -- these are what JSON escapes
const NEEDS_ESCAPE = /["\\\x00-\x1f\ud800-\udfff]/;

/**
 * Writes a value as one line of JSON. Where `JSON.stringify` would quietly change a value, this
 * keeps it (a bigint, and `NaN` as Storm writes it) or throws an `UNSENDABLE` error.
 */
export function writeJson(value: unknown, depth = 0): string {
  switch (typeof value) {
    case 'string':
      return NEEDS_ESCAPE.test(value) ? JSON.stringify(value) : `"${value}"`;
    case 'number':
      return writeNumber(value);
    case 'bigint':
    case 'boolean':
      return String(value);
    case 'undefined':
      return 'null';
    case 'object':
      return value === null ? 'null' : writeObject(value, depth + 1);
    default:
      throw unsendable(value, 'has no JSON form');
  }
}

function writeNumber(number: number): string {
  if (Number.isSafeInteger(number)) return Object.is(number, -0) ? '-0.0' : String(number);
  if (Math.abs(number) === Infinity) throw unsendable(number, 'has no JSON form');
  // Written in full, a large float would be read as an exact integer.
  return Number.isInteger(number) ? number.toExponential() : String(number);
}

function writeObject(object: object, depth: number): string {
  if (depth >= MAX_DEPTH) {
    throw unsendable(object, `is circular, or nests ${MAX_DEPTH} levels deep`);
  }
  let text = '';
  if (Array.isArray(object)) {
    for (let i = 0; i < object.length; i++) {
      text += i === 0 ? writeJson(object[i], depth) : `,${writeJson(object[i], depth)}`;
    }
    return `[${text}]`;
  }
  if (!isRecord(object)) {
    if (hasToJson(object) && !ArrayBuffer.isView(object)) return writeJson(object.toJSON(), depth);
    throw unsendable(object, 'has no JSON form');
  }
  for (const name of Object.keys(object)) {
    if (object[name] === undefined) continue;
    text += `${text && ','}${writeJson(name)}:${writeJson(object[name], depth)}`;
  }
  return `{${text}}`;
}

/** Whether a value is an object whose own properties are all that it holds, unlike a Map or Date. */
export function isRecord(value: unknown): value is Record<string, unknown> {
  if (typeof value !== 'object' || value === null || hasToJson(value)) return false;
  return (
    Object.getPrototypeOf(value) === Object.prototype ||
    Object.prototype.toString.call(value) === '[object Object]'
  );
}

function hasToJson(object: object): object is { toJSON(): unknown } {
  return typeof (object as { toJSON?: unknown }).toJSON === 'function';
}

function unsendable(value: unknown, reason: string): StormError {
  const message = `${show(value)} ${reason}, so it cannot go to another process. Send strings, numbers, booleans, null, arrays and plain objects; bytes can go as base64.`;
  return new StormError('UNSENDABLE', message, { value, permanent: true });
}
