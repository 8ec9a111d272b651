/**
 * Items in the order of their `at`, which leave from the front. It is plain data, since checkpoints
 * save it. The slots before `head` are empty, so that a change near either end moves few items.
 */
export interface Timeline<T extends { readonly at: number }> {
  items: T[];
  head: number;
}

type Item = { readonly at: number };

const EMPTY = undefined as never;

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
  line.items[line.head] = EMPTY;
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

/** Returns the index that the item has then. */
export function insertAt<T extends Item>(line: Timeline<T>, index: number, item: T): number {
  if (isNearFront(line, index)) return insertNearFront(line, index - line.head, item);
  // An empty array grows to 17 slots on its first push, and most keys only ever have one item.
  if (line.items.length === 0) line.items = [item];
  else if (index === line.items.length) line.items.push(item);
  else line.items.splice(index, 0, item);
  return index;
}

export function removeAt(line: Timeline<Item>, index: number): void {
  const { items, head } = line;
  if (!isNearFront(line, index)) return void items.splice(index, 1);
  for (let i = index; i > head; i--) items[i] = items[i - 1]!;
  dropFirst(line);
}

/** The values of an input that is far behind another all land here. */
function isNearFront({ items, head }: Timeline<Item>, index: number): boolean {
  return (index - head + 4) * 4 < items.length - index;
}

function insertNearFront<T extends Item>(line: Timeline<T>, before: number, item: T): number {
  if (line.head === 0) {
    line.head = line.items.length >> 1;
    line.items = Array.from({ length: line.head }, (): T => EMPTY).concat(line.items);
  }
  const { items } = line;
  const index = --line.head + before;
  for (let i = line.head; i < index; i++) items[i] = items[i + 1]!;
  items[index] = item;
  return index;
}
