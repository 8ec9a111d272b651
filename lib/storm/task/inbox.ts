import type { WireTuple } from '../../multilang/protocol.ts';
import { labelOf } from './parcel.ts';

/** The tuples that a bolt task has yet to take in. */
export class Inbox {
  /** Each `take` gives the values of one origin, so that no batch mixes two. */
  byOrigin = false;
  private tuples: WireTuple[] = [];

  add(tuple: WireTuple): void {
    this.tuples.push(tuple);
  }

  /** Always gives the oldest, and keeps the order of those from one task. */
  take(): WireTuple[] {
    const all = this.tuples;
    this.tuples = [];
    if (!this.byOrigin || all.length === 0) return all;
    const { origin } = labelOf(all[0]!.tuple);
    const passed = new Set<number>();
    return all.filter((each) => {
      if (labelOf(each.tuple).origin === origin && !passed.has(each.task)) return true;
      passed.add(each.task);
      this.tuples.push(each);
      return false;
    });
  }
}
