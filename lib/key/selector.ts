import { check, type Rule } from '../errors/check.ts';
import { show } from '../errors/show.ts';
import { StormError } from '../errors/storm-error.ts';

type Field<T> = T extends object ? keyof T & string : never;

/** A field name, a list of field names, or a function that gives a value's key. */
export type KeySelector<T> = Field<T> | readonly Field<T>[] | ((value: T) => unknown);

export const KEY_SELECTOR: Rule = [
  'a field name, a non-empty list of field names or a function',
  (key) =>
    typeof key === 'function' ||
    typeof key === 'string' ||
    (Array.isArray(key) && key.length > 0 && key.every((name) => typeof name === 'string')),
];

export function keyFunction<T>(component: string, key: KeySelector<T>): (value: T) => unknown {
  check(component, 'the key', key, KEY_SELECTOR);
  if (typeof key === 'function') return key;
  if (typeof key === 'string') return (value) => readField(value, key);
  return (value) => key.map((name) => readField(value, name));
}

function readField(value: unknown, name: string): unknown {
  if (typeof value === 'object' && value !== null) {
    const field = (value as Record<string, unknown>)[name];
    if (field !== undefined || name in value) return field;
  }
  throw new StormError(
    'MISSING_FIELD',
    `${show(value)} has no field "${name}". Check the name, or give a function as the key.`,
    { value, permanent: true },
  );
}
