const MAX_LENGTH = 120;
const MAX_ITEMS = 6;

/** A short preview of any value, for a message. Its cost does not grow with the value's depth. */
export function show(value: unknown, depth = 2): string {
  try {
    const text = preview(value, depth);
    return text.length > MAX_LENGTH ? `${text.slice(0, MAX_LENGTH)}…` : text;
  } catch {
    // A getter or a proxy must not hide the error that is being reported.
    return 'an unreadable object';
  }
}

function preview(value: unknown, depth: number): string {
  if (typeof value === 'string') return JSON.stringify(value.slice(0, MAX_LENGTH));
  if (typeof value === 'bigint') return `${value}n`;
  if (typeof value === 'function') return `function ${value.name || '(anonymous)'}`;
  if (typeof value !== 'object' || value === null) return String(value);
  if (value instanceof Error) return `${value.name}: ${value.message}`;
  if (value instanceof Date) return `Date(${value.toJSON()})`;
  const list = <T>(items: readonly T[], each: (item: T) => string): string =>
    depth === 0
      ? '…'
      : items.slice(0, MAX_ITEMS).map(each).join(', ') + (items.length > MAX_ITEMS ? ', …' : '');
  if (Array.isArray(value)) return `[${list(value, (item) => show(item, depth - 1))}]`;
  if (!isPlainObject(value))
    return className(value).replace(/^([AEIO])?/i, (vowel) => (vowel ? `an ${vowel}` : 'a '));
  const names = Object.keys(value);
  if (names.length === 0) return '{}';
  return `{ ${list(names, (name) => `${name}: ${show(value[name], depth - 1)}`)} }`;
}

export function className(value: object): string {
  return value.constructor?.name || 'object';
}

export function isPlainObject(value: unknown): value is Record<string, unknown> {
  if (typeof value !== 'object' || value === null) return false;
  const prototype: unknown = Object.getPrototypeOf(value);
  // The last test accepts objects of another realm, such as an iframe's.
  return prototype === Object.prototype || !prototype || !Object.getPrototypeOf(prototype);
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : show(error);
}
