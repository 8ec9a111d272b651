import {
  asyncScheduler,
  from,
  isObservable,
  type Observable,
  type ObservableInput,
  type ReadableStreamLike,
} from 'rxjs';
import type { Rule } from '../errors/check.ts';
import { show } from '../errors/show.ts';
import { StormError } from '../errors/storm-error.ts';
import { within } from '../tuple/scope.ts';
import { subscribeWithin } from '../tuple/stage.ts';
import { END, isSource, WAIT, type Feed, type Read, type Reader, type Source } from './source.ts';

/** RxJS's own type for a web stream would add `undefined` to its values. */
interface WebStream<T> {
  getReader(): { read(): PromiseLike<{ done: boolean; value?: T }> };
}

/** Anything that can be a spout. */
export type SpoutSource<T> =
  | Source<T>
  | WebStream<T>
  | Exclude<ObservableInput<T>, ReadableStreamLike<T>>;

export const SPOUT_SOURCE: Rule = [
  'an array, an iterable, a stream, a promise, an Observable or a connector',
  (source) => {
    try {
      return isSource(source) || isObservable(from(source as ObservableInput<unknown>));
    } catch {
      return false;
    }
  },
];

export interface BufferOptions {
  /** How many values of an Observable, which cannot be paused, may wait. Default 1,000,000. */
  readonly maxBuffered?: number;
  /** What happens past `maxBuffered`. Default `'error'`. */
  readonly overflow?: 'error' | 'dropOldest' | 'dropNewest';
}

export function openReader<T>(
  input: SpoutSource<T>,
  feed: Feed,
  options: BufferOptions,
  name: string,
): Reader<T> {
  if (isSource(input)) return input.open(feed);
  if (Array.isArray(input)) return new ArrayReader(input as T[], feed);
  const object = Object(input) as Partial<Iterable<T> & AsyncIterable<T> & ReadableStream<T>>;
  if (!isObservable(input)) {
    const iterator = object[Symbol.iterator]?.();
    if (iterator) return new IteratorReader(iterator);
    const asyncIterator = object.getReader
      ? streamIterator(object.getReader())
      : object[Symbol.asyncIterator]?.();
    if (asyncIterator) return new AsyncReader(asyncIterator, feed, input);
  }
  return new PushReader(from(input as ObservableInput<T>), feed, options, name);
}

/** Several tasks take turns at its items. */
class ArrayReader<T> implements Reader<T> {
  private readonly items: readonly T[];
  private readonly step: number;
  private index: number;

  constructor(items: readonly T[], { task, position }: Feed) {
    this.items = items;
    this.step = task.taskCount;
    this.index = (position as number | undefined) ?? task.taskIndex;
  }

  read(): Read<T> {
    const { index } = this;
    if (index >= this.items.length) return END;
    this.index = index + this.step;
    return this.items[index]!;
  }

  position(): number {
    return this.index;
  }
}

class IteratorReader<T> implements Reader<T> {
  private readonly iterator: Iterator<T>;
  private reading = false;
  private finished = false;
  private closed = false;

  constructor(iterator: Iterator<T>) {
    this.iterator = iterator;
  }

  read(): Read<T> {
    this.reading = true;
    const result = this.iterator.next();
    this.reading = false;
    this.finished = result.done === true;
    if (this.closed) this.close();
    return result.done ? END : result.value;
  }

  /** A generator cannot be closed while it runs, so that waits until it has yielded. */
  close(): void {
    this.closed = true;
    if (!this.finished && !this.reading) this.iterator.return?.();
  }
}

/** Unlike a stream's own iterator, this one cancels a read that is under way. */
function streamIterator<T>(reader: ReadableStreamDefaultReader<T>): AsyncIterator<T> {
  return {
    next: () => reader.read() as Promise<IteratorResult<T>>,
    return: () => reader.cancel().then(() => ({ done: true, value: undefined })),
  };
}

/** How long a stop waits for a value that was already asked for. An idle source may never give it. */
const LAST_VALUE_WAIT = 100;

class AsyncReader<T> implements Reader<T> {
  private readonly iterator: AsyncIterator<T>;
  private readonly feed: Feed;
  private readonly iterable: { destroy?(): void };
  private ready: IteratorResult<T> | undefined;
  private asking = false;
  private finished = false;
  private draining = false;
  private impatient = false;

  constructor(iterator: AsyncIterator<T>, feed: Feed, iterable: unknown) {
    this.iterator = iterator;
    this.feed = feed;
    this.iterable = iterable as object;
  }

  read(): Read<T> {
    const { ready } = this;
    if (ready) {
      this.ready = undefined;
      this.finished = ready.done === true;
      return ready.done ? END : ready.value;
    }
    if (this.draining) return this.asking && !this.impatient ? WAIT : END;
    if (!this.asking) {
      this.asking = true;
      Promise.resolve(this.iterator.next()).then(this.take, this.refuse);
    }
    return WAIT;
  }

  drain(): void {
    const { feed } = this;
    this.draining = true;
    if (!this.asking) return;
    const giveUp = (): void => {
      this.impatient = true;
      feed.wake();
    };
    feed.lifetime.add(asyncScheduler.schedule(giveUp, LAST_VALUE_WAIT));
  }

  close(): void | Promise<void> {
    if (this.finished) return undefined;
    const returned = Promise.resolve(this.iterator.return?.());
    if (!this.asking) return returned.then(() => undefined);
    // A generator returns only once its pending `next` has settled, which may be never. For a Node
    // stream's, destroying the stream settles it.
    this.iterable.destroy?.();
    returned.catch(this.refuse);
    return undefined;
  }

  private readonly take = (result: IteratorResult<T>): void => {
    this.asking = false;
    if (!this.impatient) this.ready = result;
    else if (!result.done) this.feed.drop(result.value, 'it came after the run had been stopped');
    this.feed.wake();
  };

  private readonly refuse = (error: unknown): void => {
    this.finished = true;
    if (!this.impatient) this.feed.fail(error);
  };
}

/** Buffers what an Observable sends while the spout has no room. */
export class PushReader<T> implements Reader<T> {
  private readonly source: Observable<T>;
  private readonly feed: Feed;
  private readonly subscription: Feed['lifetime'];
  private readonly offer: (value: T) => void;
  // A queue as two stacks: `outbox` is reversed.
  private inbox: T[] = [];
  private outbox: T[] = [];
  private completed = false;

  constructor(
    source: Observable<T>,
    feed: Feed,
    { maxBuffered = 1_000_000, overflow = 'error' }: BufferOptions,
    component: string,
  ) {
    this.source = source;
    this.feed = feed;
    this.subscription = within(feed.lifetime);
    this.offer = (value) => {
      this.inbox.push(value);
      feed.wake();
      if (this.lag() <= maxBuffered) return;
      if (overflow === 'dropOldest') return feed.drop(this.read() as T);
      if (overflow === 'dropNewest')
        return feed.drop((this.inbox.length > 0 ? this.inbox.pop() : this.outbox.shift())!);
      const message = `an Observable cannot be paused, and ${show(value)} came with ${maxBuffered} values already waiting. Pass the array or generator itself, which is pulled as needed; or raise maxBuffered, or set overflow to drop values.`;
      feed.fail(new StormError('SPOUT_OVERFLOW', message, { component, value }));
    };
  }

  /** Apart from the constructor, since a synchronous source needs a spout that can already read. */
  start(): void {
    subscribeWithin(
      this.source,
      { lifetime: this.subscription },
      {
        next: this.offer,
        error: (error) => this.feed.fail(error),
        complete: () => {
          this.completed = true;
          this.feed.wake();
        },
      },
    );
  }

  read(): Read<T> {
    if (this.outbox.length === 0) {
      if (this.inbox.length === 0) return this.completed ? END : WAIT;
      [this.inbox, this.outbox] = [this.outbox, this.inbox.reverse()];
    }
    return this.outbox.pop()!;
  }

  lag(): number {
    return this.inbox.length + this.outbox.length;
  }

  drain(): void {
    this.subscription.unsubscribe();
    this.completed = true;
  }
}
