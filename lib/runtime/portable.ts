import { className, isPlainObject, messageOf, show } from '../errors/show.ts';
import { StormError } from '../errors/storm-error.ts';

// Structured cloning, which carries values between threads and into stores, silently turns a class
// instance into a plain object, a Buffer into a Uint8Array, and drops an Error's own fields. A
// portable value is one that it keeps intact: the first is refused, and the others are wrapped.

const TAG = '\0rxstorm';
const MAX_DEPTH = 500;

type Wrapped =
  | { [TAG]: 'tree'; value: unknown }
  | { [TAG]: 'buffer'; bytes: Uint8Array }
  | {
      [TAG]: 'error';
      base: string;
      name: string;
      message: string;
      stack: string | undefined;
      fields: unknown;
    };

const NATIVE_ERRORS: Record<string, ErrorConstructor> = {
  EvalError,
  RangeError,
  ReferenceError,
  SyntaxError,
  TypeError,
  URIError,
};

/** Returns the value itself unless it holds an Error or a Buffer. Throws if it cannot be cloned. */
export function toPortable(value: unknown): unknown {
  if (typeof value === 'string' || typeof value === 'number') return value;
  return needsWrapping(value, new Walk(), 0)
    ? { [TAG]: 'tree', value: wrap(value, new Map()) }
    : value;
}

export function fromPortable(value: unknown): unknown {
  return tagOf(value) === 'tree' ? unwrap((value as { value: unknown }).value, new Map()) : value;
}

/** For a value that only informs, such as an error: its description, where it cannot be cloned. */
export function toPortableOrText(value: unknown): unknown {
  try {
    return structuredClone(toPortable(value));
  } catch {
    return value instanceof Error ? toPortable(new Error(messageOf(value))) : show(value);
  }
}

function tagOf(value: unknown): unknown {
  return typeof value === 'object' && value !== null ? (value as Wrapped)[TAG] : undefined;
}

function isBuffer(value: object): value is Uint8Array {
  return value instanceof Uint8Array && className(value) === 'Buffer';
}

/** Ends cycles and keeps shared parts from being walked twice. A small value needs no Set for that. */
class Walk {
  private unchecked = 32;
  private seen: Set<object> | undefined;

  hasSeen(value: object): boolean {
    if (this.unchecked-- > 0) return false;
    this.seen ??= new Set();
    return this.seen.size === this.seen.add(value).size;
  }
}

function needsWrapping(value: unknown, walk: Walk, depth: number): boolean {
  if (typeof value === 'function' || typeof value === 'symbol') throw unportable(value);
  if (typeof value !== 'object' || value === null || walk.hasSeen(value)) return false;
  if (value instanceof Error || isBuffer(value)) return true;
  if (depth > MAX_DEPTH) throw unportable(`a value over ${MAX_DEPTH} levels deep`);
  let found = false;
  if (Array.isArray(value) || value instanceof Set) {
    for (const item of value) found = needsWrapping(item, walk, depth + 1) || found;
  } else if (isPlainObject(value)) {
    for (const name in value) found = needsWrapping(value[name], walk, depth + 1) || found;
  } else if (value instanceof Map) {
    for (const entry of value) found = needsWrapping(entry, walk, depth + 1) || found;
  } else if (!(
    value instanceof Date ||
    value instanceof RegExp ||
    value instanceof ArrayBuffer ||
    ArrayBuffer.isView(value)
  )) {
    throw unportable(value);
  }
  return found;
}

function wrap(value: unknown, seen: Map<object, unknown>): unknown {
  if (typeof value !== 'object' || value === null) return value;
  if (seen.has(value)) return seen.get(value);
  // A Buffer is often a small view of a large pool, all of which cloning would copy.
  if (isBuffer(value)) return { [TAG]: 'buffer', bytes: new Uint8Array(value) };
  if (!(value instanceof Error)) return rebuild(value, seen, wrap);
  const { name, message, stack } = value;
  const base =
    Object.keys(NATIVE_ERRORS).find((native) => value instanceof NATIVE_ERRORS[native]!) ?? 'Error';
  const fields: Record<string, unknown> = {};
  const wrapped = { [TAG]: 'error', base, name, message, stack, fields };
  seen.set(value, wrapped);
  for (const field of new Set([...Object.keys(value), 'cause', 'code', 'errors'])) {
    if (!(field in value)) continue;
    const content: unknown = value[field as keyof Error];
    // An error often holds a socket or a request, which must not keep it from being reported.
    try {
      needsWrapping(content, new Walk(), 0);
      fields[field] = wrap(content, seen);
    } catch {
      fields[field] = show(content);
    }
  }
  return wrapped;
}

function unwrap(value: unknown, seen: Map<object, unknown>): unknown {
  if (typeof value !== 'object' || value === null) return value;
  if (seen.has(value)) return seen.get(value);
  const wrapped = value as Wrapped;
  if (wrapped[TAG] === 'buffer') {
    // A page may have a polyfill that its worker lacks.
    const { Buffer: NodeBuffer } = globalThis as Partial<typeof globalThis>;
    const { bytes } = wrapped;
    return NodeBuffer?.from(bytes.buffer, bytes.byteOffset, bytes.length) ?? bytes;
  }
  if (wrapped[TAG] !== 'error') return rebuild(value, seen, unwrap);
  const { base, name, message, stack, fields } = wrapped;
  const error =
    name === 'StormError'
      ? new StormError('', message)
      : new (NATIVE_ERRORS[base] ?? Error)(message);
  seen.set(value, error);
  if (error.name !== name) Object.assign(error, { name });
  if (stack !== undefined) error.stack = stack;
  const { cause, ...own } = unwrap(fields, seen) as Record<string, unknown>;
  if (cause !== undefined)
    Object.defineProperty(error, 'cause', { value: cause, writable: true, configurable: true });
  return Object.assign(error, own);
}

/** A copy of a container with `convert` applied to all that it holds. Cycles stay cycles. */
function rebuild(value: object, seen: Map<object, unknown>, convert: typeof wrap): unknown {
  const remember = <C>(copy: C): C => (seen.set(value, copy), copy);
  if (Array.isArray(value)) {
    const copy = remember<unknown[]>([]);
    for (const item of value) copy.push(convert(item, seen));
  } else if (value instanceof Set) {
    const copy = remember(new Set());
    for (const item of value) copy.add(convert(item, seen));
  } else if (value instanceof Map) {
    const copy = remember(new Map());
    for (const [key, item] of value) copy.set(convert(key, seen), convert(item, seen));
  } else if (isPlainObject(value)) {
    const copy = remember({ ...value });
    for (const name in copy) copy[name] = convert(copy[name], seen);
  }
  return seen.get(value) ?? value;
}

function unportable(value: unknown): StormError {
  const what = typeof value === 'string' ? value : show(value);
  const message = `${what} cannot be copied intact. Use primitives, plain objects, arrays, Maps, Sets, dates, bytes and errors.`;
  return new StormError('UNPORTABLE', message, { permanent: true });
}
