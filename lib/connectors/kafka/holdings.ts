import type { Partition } from './partition.ts';
import type { Chunk } from './records.ts';

/** The partitions that one reader holds, and whose turn it is to be read. */
export class Holdings {
  /** False until the first assignment, and while the group shares partitions out anew. */
  settled = false;
  private held = new Map<string, Partition>();
  /** Those that have records to read. */
  private ready: Partition[] = [];
  private turn = 0;

  get all(): Partition[] {
    return [...this.held.values()];
  }

  get(name: string): Partition | undefined {
    return this.held.get(name);
  }

  holds(partition: Partition): boolean {
    return this.held.get(partition.name) === partition;
  }

  /** Gives up every partition that is not among `partitions`. */
  assign(partitions: readonly Partition[]): void {
    this.held = new Map(partitions.map((partition) => [partition.name, partition]));
    this.ready = partitions.filter(({ readable }) => readable);
  }

  /** Takes what was fetched, unless the partition has been given up since. */
  deliver(partition: Partition, chunk: Chunk): void {
    if (!this.holds(partition)) return;
    const listed = partition.readable;
    partition.append(chunk);
    if (!listed && partition.readable) this.ready.push(partition);
  }

  /**
   * The partition to take a record from. They take turns, so that one with a backlog holds up
   * neither the others' keys nor event time.
   */
  next(): Partition | undefined {
    const { ready } = this;
    if (!this.settled || ready.length === 0) return undefined;
    if (++this.turn >= ready.length) this.turn = 0;
    return ready[this.turn];
  }

  /** Call when the partition that `next` gave has no more to read. */
  emptied(): void {
    this.ready.splice(this.turn--, 1);
  }

  /** What may be committed and has not been. */
  progress(): { partition: Partition; offset: number }[] {
    return this.all
      .map((partition) => ({ partition, offset: partition.done }))
      .filter(({ partition, offset }) => offset !== partition.committed);
  }
}
