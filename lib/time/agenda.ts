/**
 * Items by the time at which they fall due, in any order of arrival. Items of one time share a
 * slot, so the many keys of one window cost one heap operation between them.
 */
export class Agenda<T> {
  private readonly slots = new Map<number, T[]>();
  /** The slots' times, as a binary min-heap. */
  private readonly heap: number[] = [];

  /** The earliest time, or `Infinity` if there is none. */
  get first(): number {
    return this.heap.length > 0 ? this.heap[0]! : Infinity;
  }

  add(due: number, item: T): void {
    const slot = this.slots.get(due);
    if (slot) return void slot.push(item);
    this.slots.set(due, [item]);
    const { heap } = this;
    let at = heap.length;
    for (let parent = (at - 1) >> 1; at > 0 && heap[parent]! > due; parent = (at - 1) >> 1) {
      heap[at] = heap[parent]!;
      at = parent;
    }
    heap[at] = due;
  }

  /** Removes the items of the earliest time, which come in the order in which they were added. */
  takeFirst(): T[] {
    const { heap, first } = this;
    const items = this.slots.get(first)!;
    this.slots.delete(first);
    const last = heap.pop()!;
    if (heap.length === 0) return items;
    let at = 0;
    for (let child = 1; child < heap.length; child = 2 * at + 1) {
      if (child + 1 < heap.length && heap[child + 1]! < heap[child]!) child++;
      if (heap[child]! >= last) break;
      heap[at] = heap[child]!;
      at = child;
    }
    heap[at] = last;
    return items;
  }
}
