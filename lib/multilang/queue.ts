/** A FIFO as two stacks, of which `outbox` is reversed. */
export class Queue<T> {
  private inbox: T[] = [];
  private outbox: T[] = [];

  get size(): number {
    return this.inbox.length + this.outbox.length;
  }

  add(item: T): void {
    this.inbox.push(item);
  }

  shift(): T | undefined {
    if (this.outbox.length === 0 && this.inbox.length > 0) {
      const empty = this.outbox;
      // oxlint-disable-next-line unicorn/no-array-reverse -- the inbox is given up, so no copy is needed
      this.outbox = this.inbox.reverse();
      this.inbox = empty;
    }
    return this.outbox.pop();
  }
}
