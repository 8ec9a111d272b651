import { createHash } from 'node:crypto';
import { hostname } from 'node:os';
import { show } from '../../errors/show.ts';
import { StormError } from '../../errors/storm-error.ts';
import type { Feed } from '../../spout/source.ts';

/** What a checkpoint holds for one task of a Kafka spout. */
export interface Bookmark {
  /** Stands for the store before the group, which admits the tasks of one store only. */
  readonly owner: string;
  /** The id of each topic whose offsets have been taken. */
  readonly topicIds: Readonly<Record<string, string>>;
  /** By partition, such as `orders/3`: the offset to read next. */
  readonly offsets: Readonly<Record<string, number>>;
}

/** The bookmark that a task resumes from, or a blank one. */
export function bookmarkOf({ position }: Feed, component: string): Bookmark {
  if (position === undefined) {
    // All the tasks of a new store must pick the same owner, each on its own thread.
    const owner = createHash('sha256').update(`${hostname()} ${process.pid}`).digest('hex');
    return { owner: owner.slice(0, 16), topicIds: {}, offsets: {} };
  }
  const stored = position as Partial<Bookmark> | null;
  if (stored?.offsets) return stored as Bookmark;
  const message = `the store holds ${show(position)} for it, which is no Kafka position. Start with an empty store.`;
  throw new StormError('KAFKA_POSITION_MISMATCH', message, { component, value: position });
}
