import { KeyMap } from '../key/key-map.ts';
import type { Key } from '../key/key.ts';
import { Timed } from './timers.ts';
import type { Tree } from './tree.ts';

/** A tuple that a stage keeps past its turn. It has one hold on `tree`. */
export class Job<T> extends Timed {
  readonly value: T;
  readonly tree: Tree;
  readonly key: Key;
  failures = 0;
  /** It must run with no other beside it, so that a crash can be blamed. */
  alone = false;
  next: Job<T> | undefined = undefined;
  /** The later jobs of its key, while it has the key locked. */
  followers: JobList<T> | undefined = undefined;

  constructor(value: T, tree: Tree, key: Key) {
    super();
    this.value = value;
    this.tree = tree;
    this.key = key;
  }
}

class JobList<T> {
  size = 0;
  first: Job<T> | undefined = undefined;
  private last: Job<T> | undefined = undefined;

  add(job: Job<T>): void {
    if (this.last) this.last.next = job;
    else this.first = job;
    this.last = job;
    this.size++;
  }

  addFirst(job: Job<T>): void {
    job.next = this.first;
    this.first = job;
    this.last ??= job;
    this.size++;
  }

  addAllFirst(list: JobList<T>): void {
    if (!list.last) return;
    list.last.next = this.first;
    this.first = list.first;
    this.last ??= list.last;
    this.size += list.size;
  }

  shift(): Job<T> | undefined {
    const job = this.first;
    if (!job) return undefined;
    this.first = job.next;
    if (!this.first) this.last = undefined;
    job.next = undefined;
    this.size--;
    return job;
  }
}

/**
 * A FIFO of jobs in which a job can lock its key. The key's later jobs then step aside, in order,
 * as they reach the front, and all others go on. Every operation is O(1) amortised, and memory is
 * one entry per locked key.
 */
export class JobQueue<T> extends JobList<T> {
  private readonly locks = new KeyMap<JobList<T>>();
  private locked = 0;

  /** Whether a new tuple of `key` may skip the queue. */
  admits(key: Key): boolean {
    return this.size === 0 && (this.locked === 0 || this.locks.get(key) === undefined);
  }

  /** The first job that may run. `shift` takes it. */
  peek(): Job<T> | undefined {
    while (this.locked > 0 && this.first && !this.first.followers) {
      const followers = this.locks.get(this.first.key);
      if (!followers) break;
      followers.add(this.shift()!);
    }
    return this.first;
  }

  lock(job: Job<T>): void {
    if (typeof job.key === 'symbol' || job.followers || this.locks.get(job.key)) return;
    job.followers = new JobList();
    this.locks.set(job.key, job.followers);
    this.locked++;
  }

  /** Frees the job's key. With `oneByOne`, the key's next job inherits the lock. */
  unlock(job: Job<T>, oneByOne: boolean): void {
    const { followers } = job;
    if (!followers) return;
    job.followers = undefined;
    const heir = oneByOne ? followers.shift() : undefined;
    if (heir) {
      heir.followers = followers;
      this.addFirst(heir);
    } else {
      this.addAllFirst(followers);
      this.locks.delete(job.key);
      this.locked--;
    }
  }
}
