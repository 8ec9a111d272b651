import { show } from '../errors/show.ts';
import { StormError } from '../errors/storm-error.ts';
import { isRecord } from './codec/write-json.ts';

/** An object's fields or an array's items in order; any other value as a single field. */
export function toFields(value: unknown): readonly unknown[] {
  if (typeof value !== 'object') return [value];
  if (Array.isArray(value)) return value;
  return isRecord(value) ? Object.values(value) : [value];
}

/** One field for each of `names`: by name if the value has any of them, else in order. */
export function toNamedFields(value: unknown, names: readonly string[]): readonly unknown[] {
  if (isRecord(value) && names.some((name) => name in value)) {
    const missing = names.find((name) => !(name in value));
    if (missing === undefined) return names.map((name) => value[name]);
    throw wrongFields(value, `has no field "${missing}"`, names);
  }
  const fields = toFields(value);
  checkFieldCount(fields, names, value);
  return fields;
}

/** An object with one of `fields` under each of `names`. */
export function fromFields(
  fields: readonly unknown[],
  names: readonly string[],
): Record<string, unknown> {
  checkFieldCount(fields, names, fields);
  const value: Record<string, unknown> = {};
  for (let i = 0; i < names.length; i++) value[names[i]!] = fields[i];
  return value;
}

export function checkFieldCount(
  { length }: readonly unknown[],
  names: readonly string[],
  value: unknown,
): void {
  if (length === names.length) return;
  throw wrongFields(value, `has ${length} ${length === 1 ? 'field' : 'fields'}`, names);
}

/** The declared fields of a stream. */
export function fieldsOf(
  streams: ReadonlyMap<string, readonly string[]>,
  stream: unknown,
): readonly string[] {
  const names = streams.get(stream as string);
  if (names) return names;
  const declared = [...streams.keys()].map((name) => show(name)).join(', ') || 'none';
  const message = `the stream ${show(stream)} is not declared. Declare its output fields, or emit to one that is: ${declared}.`;
  throw new StormError('UNDECLARED_STREAM', message, { value: stream, permanent: true });
}

function wrongFields(value: unknown, fault: string, names: readonly string[]): StormError {
  const message = `the tuple ${show(value)} ${fault}, but the declared fields are [${names.join(', ')}]. Change the one to match the other.`;
  return new StormError('WRONG_FIELDS', message, { value, permanent: true });
}
