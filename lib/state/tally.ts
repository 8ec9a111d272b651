const MAX_FIELDS = 32;

/** A small object of primitives, such as `{ count, sum }`. Most object states are one. */
export type Tally = Record<string, unknown>;

export function isTally(state: unknown): state is Tally {
  if (typeof state !== 'object' || state === null || state.constructor !== Object) return false;
  let fields = 0;
  for (const name in state) {
    const field = (state as Tally)[name];
    if (++fields > MAX_FIELDS || (typeof field === 'object' && field !== null)) return false;
  }
  return true;
}

export function isSameTally(a: Tally, b: Tally): boolean {
  for (const name in a) if (!Object.is(a[name], b[name]) || !(name in b)) return false;
  for (const name in b) if (!(name in a)) return false;
  return true;
}
