import { deserialize, serialize } from 'node:v8';

/** V8's format starts with this byte, which JSON never does. */
const V8_HEADER = 0xff;

/**
 * A value that structured cloning keeps intact, as bytes. Most state is arrays of strings and
 * numbers, which JSON keeps exactly and writes several times faster than V8's serializer.
 */
export function encodeValue(value: unknown): Buffer {
  return isFlat(value, 2) ? Buffer.from(JSON.stringify(value)) : serialize(value);
}

export function decodeValue(bytes: Buffer): unknown {
  // What `deserialize` gives may be a view of its input.
  return bytes[0] === V8_HEADER
    ? structuredClone(deserialize(bytes))
    : JSON.parse(bytes.toString());
}

function isFlat(value: unknown, depth: number): boolean {
  if (typeof value === 'number') return Number.isFinite(value) && !Object.is(value, -0);
  if (!Array.isArray(value)) return typeof value === 'string';
  if (depth === 0) return false;
  for (const item of value) if (!isFlat(item, depth - 1)) return false;
  return true;
}
