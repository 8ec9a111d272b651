/**
 * Items in the order of their `at`, which leave from the front. It is plain data, since checkpoints
 * save it. The items before `head` have left: shifting a long array would copy it each time.
 */
export interface Timeline<T extends { readonly at: number }> {
  items: T[];
  head: number;
}

type Item = { readonly at: number };

export function firstOf<T extends Item>({ items, head }: Timeline<T>): T | undefined {
  return head < items.length ? items[head] : undefined;
}

export function lastOf<T extends Item>({ items, head }: Timeline<T>): T | undefined {
  return head < items.length ? items[items.length - 1] : undefined;
}

export function allOf<T extends Item>({ items, head }: Timeline<T>): T[] {
  return items.slice(head);
}

export function dropFirst(line: Timeline<Item>): void {
  if (++line.head * 2 < line.items.length) return;
  line.items = line.items.slice(line.head);
  line.head = 0;
}

/** The index of the first item whose `at` is above `at`. It is O(1) for input that is in order. */
export function indexAfter({ items, head }: Timeline<Item>, at: number): number {
  let low = head;
  let high = items.length;
  if (low === high || items[high - 1]!.at <= at) return high;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (items[middle]!.at <= at) low = middle + 1;
    else high = middle;
  }
  return low;
}

export function insertAt<T extends Item>(line: Timeline<T>, index: number, item: T): void {
  // An empty array grows to 17 slots on its first push, and most keys only ever have one item.
  if (line.items.length === 0) line.items = [item];
  else if (index === line.items.length) line.items.push(item);
  else line.items.splice(index, 0, item);
}
