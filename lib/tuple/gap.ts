import type { Scope } from './scope.ts';
import type { Keepsake } from './task.ts';

/**
 * A stretch of a user's own operators between two library stages. The stage below it may end only
 * once every tuple that was lent into it has been settled.
 */
export class Gap {
  readonly scope: Scope;
  private readonly lenders = new Set<object>();
  private readonly keptBelow: number;
  private onClear: (() => void) | undefined;

  constructor(scope: Scope) {
    this.scope = scope;
    this.keptBelow = scope.task.host.keepsakes.length;
  }

  /** What the stages downstream keep. They are built before those upstream. */
  keepsakes(): Keepsake[] {
    return this.scope.task.host.keepsakes.slice(0, this.keptBelow);
  }

  /** Records whether `lender` has tuples out in the gap or waiting to go into it again. */
  mark(lender: object, busy: boolean): void {
    if (busy) this.lenders.add(lender);
    else if (this.lenders.delete(lender) && this.onClear) this.whenClear(this.onClear);
  }

  whenClear(then: () => void): void {
    this.onClear = this.lenders.size > 0 ? then : undefined;
    if (!this.onClear) then();
  }
}

// RxJS subscribes from the last operator up to the source in one call stack, and offers no way to
// pass anything along. So the stage below a gap leaves it here for the stage above to find. The
// place is global because the two may come from two copies of the library.
const AMBIENT: unique symbol = Symbol.for('rxstorm.gap');
const ambient = globalThis as { [AMBIENT]?: Gap | undefined };

/** Runs `work` with `gap` on offer, and gives it the gap that was on offer before. */
export function withGap<R>(gap: Gap | undefined, work: (outer: Gap | undefined) => R): R {
  const outer = ambient[AMBIENT];
  ambient[AMBIENT] = gap;
  try {
    return work(outer);
  } finally {
    ambient[AMBIENT] = outer;
  }
}
