import { enableMapSet, Immer, isDraftable, type Draft } from 'immer';
import { show } from '../errors/show.ts';
import { StormError } from '../errors/storm-error.ts';
import { isSameTally, isTally, type Tally } from './tally.ts';

export interface Reduction<S, V> {
  /** The state of a new key, or a function that makes it. Each key gets its own copy. */
  readonly initial: S | (() => S);
  /** Mutates the draft, or returns the next state. If it throws, the state stays as it was. */
  readonly update: (state: Draft<S>, value: V, key: unknown) => S | Draft<S> | void;
}

const MAX_DEPTH = 1000;

/** Containers in some state that hold bytes or dates, at any depth. Immer cannot protect those. */
const holdsMutable = /* @__PURE__ */ new WeakSet<object>();

const isObject = (value: unknown): value is object => typeof value === 'object' && value !== null;
const isBytes = (value: object): boolean =>
  ArrayBuffer.isView(value) || value instanceof ArrayBuffer;

/** Applies a user's `update` without ever changing the state that it was given. */
export class Reducer<S, V> {
  private readonly initial: Reduction<S, V>['initial'];
  private readonly update: (state: unknown, value: V, key: unknown) => unknown;
  // Freezing the state would freeze the app's own values in it.
  private readonly immer = new Immer({ autoFreeze: false });

  constructor({ initial, update }: Reduction<S, V>) {
    enableMapSet();
    this.initial = initial;
    this.update = update as Reducer<S, V>['update'];
    if (typeof initial !== 'function') inspect(initial, undefined, 0);
  }

  fresh(): S {
    const { initial } = this;
    const state = typeof initial === 'function' ? (initial as () => S)() : initial;
    if (!isObject(state)) return state;
    inspect(state, undefined, 0);
    return copy(state, true);
  }

  /** Prepares a state that came from a store or another thread. */
  adopt(state: S): void {
    inspect(state, undefined, 0);
  }

  next(state: S, value: V, key: unknown): S {
    if (isObject(state)) {
      return isTally(state) ? this.onCopy(state, value, key) : this.onDraft(state, value, key);
    }
    const { update } = this;
    const next = update(state, value, key) as S | undefined;
    if (isObject(next)) inspect(synchronous(next), undefined, 0);
    return next === undefined ? state : next;
  }

  /** A copy protects a tally as well as a draft does, at a small part of the cost. */
  private onCopy(state: S & Tally, value: V, key: unknown): S {
    const { update } = this;
    const changed = { ...state };
    const returned = synchronous(update(changed, value, key));
    const same = isSameTally(changed, state);
    const replaced = returned !== undefined && returned !== changed;
    // `(tally) => tally.count++` returns a number, which must not silently become the state.
    if (replaced && !same) throw changedAndReturned(returned);
    const next = replaced ? returned : same ? state : changed;
    if (!isTally(next)) inspect(next, undefined, 0);
    return next as S;
  }

  private onDraft(state: S & object, value: V, key: unknown): S {
    const { update } = this;
    const base = copy(state, false);
    let returned: unknown;
    const recipe = (draft: unknown): unknown => (returned = synchronous(update(draft, value, key)));
    let next: unknown;
    try {
      if (isDraftable(base)) next = this.immer.produce(base, recipe as (draft: unknown) => void);
      else if ((next = recipe(base)) === undefined) next = base;
    } catch (error) {
      if (returned === undefined) throw error;
      throw changedAndReturned(returned);
    }
    inspect(next, base, 0);
    return next as S;
  }
}

function synchronous(result: unknown): unknown {
  if (!(result instanceof Promise)) return result;
  result.catch(() => {});
  throw invalidState(
    'update must be synchronous. Do the asynchronous part in an execute() before it.',
  );
}

/**
 * Refuses what can be neither drafted nor copied, and notes where bytes and dates are. It skips all
 * that `value` shares with `old`, so it costs no more than the update did. Returns whether it met any.
 */
function inspect(value: unknown, old: unknown, depth: number): boolean {
  if (!isObject(value)) return false;
  if (value instanceof Date || isBytes(value)) return true;
  if (value === old) return holdsMutable.has(value);
  if (!isDraftable(value)) {
    throw invalidState(
      `the state holds ${show(value)}, which cannot be restored after a failed update. Keep plain data, Maps, Sets, dates and typed arrays, or mark the class with immer's \`immerable\`.`,
    );
  }
  if (depth > MAX_DEPTH) {
    throw invalidState(`the state ${show(value)} is circular or over ${MAX_DEPTH} levels deep.`);
  }
  let found = false;
  const visit = (child: unknown, oldChild: unknown): void => {
    if (isObject(child) && inspect(child, oldChild, depth + 1)) found = true;
  };
  if (Array.isArray(value)) {
    const before: readonly unknown[] = Array.isArray(old) ? old : [];
    for (let i = 0; i < value.length; i++) visit(value[i], before[i]);
  } else if (value instanceof Map) {
    value.forEach(
      (child, name) => isObject(child) && visit(child, old instanceof Map && old.get(name)),
    );
  } else if (value instanceof Set) {
    value.forEach(
      (child) => isObject(child) && visit(child, old instanceof Set && old.has(child) && child),
    );
  } else {
    const [now, before] = [value, isObject(old) ? old : {}] as Record<string, unknown>[];
    for (const name in now) visit(now[name], before![name]);
  }
  if (found) holdsMutable.add(value);
  return found;
}

/** Copies `everything`, or only the bytes, the dates and the containers on the way to them. */
function copy<T>(value: T, everything: boolean): T {
  if (!isObject(value)) return value;
  if (value instanceof Date) return new Date(value) as T;
  if (value instanceof Uint8Array) return Uint8Array.prototype.slice.call(value) as T;
  if (isBytes(value)) return structuredClone(value);
  const marked = holdsMutable.has(value);
  if (!everything && !marked) return value;
  const each = (child: unknown): unknown => copy(child, everything);
  let result: object;
  if (Array.isArray(value)) {
    result = value.map(each);
  } else if (value instanceof Map) {
    result = new Map(Array.from(value, ([name, child]) => [name, each(child)]));
  } else if (value instanceof Set) {
    result = new Set(Array.from(value, each));
  } else {
    const fields: Record<string, unknown> = { ...(value as object) };
    for (const name in fields) if (isObject(fields[name])) fields[name] = each(fields[name]);
    const prototype = Object.getPrototypeOf(value) as object | null;
    result = prototype === Object.prototype ? fields : Object.setPrototypeOf(fields, prototype);
  }
  if (marked) holdsMutable.add(result);
  return result as T;
}

function changedAndReturned(returned: unknown): StormError {
  return invalidState(
    `update changed the state and also returned ${show(returned)}. Do only one, as in (list, item) => { list.push(item); }.`,
  );
}

function invalidState(message: string): StormError {
  return new StormError('INVALID_STATE', message, { permanent: true });
}
