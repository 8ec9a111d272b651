import { decodeValue, encodeValue } from '../../checkpoints/codec.ts';
import { StormError } from '../../errors/storm-error.ts';
import type { Store, StoreRecord } from '../../runtime/store.ts';
import { RedisLink } from './redis-link.ts';
import type { Mail, Note } from './stamps.ts';

/** What one task keeps outside its process. */
export interface Storage {
  readonly store: Store;
  readonly mail: Mail;
}

/** All the keys of a topology begin with `rxstorm:NAME:`. */
export async function redisStorage(url: string, topology: string, task: string): Promise<Storage> {
  const link = await RedisLink.connect(url);
  const box = (sender: string): string => `rxstorm:${topology}:stamps:${sender}`;
  const mail: Mail = {
    post: (notes) =>
      Promise.all(
        [...new Set(notes.map(({ sender }) => sender))].map((sender) =>
          link.run(box(sender), (redis) =>
            redis.rpush(box(sender), encodeValue(notes.filter((note) => note.sender === sender))),
          ),
        ),
      ),
    async collect(sender) {
      const posted = await link.run(box(sender), (redis) => redis.lpopBuffer(box(sender), 2 ** 30));
      return (posted ?? []).flatMap((bytes) => decodeValue(bytes) as Note[]);
    },
  };
  return { store: new RedisStore(link, `rxstorm:${topology}:task:${task}`), mail };
}

const OWNER = 'owner';

/** Takes the owner, then each record's id and value. An empty value deletes. */
const COMMIT = `
  if redis.call('HGET', KEYS[1], '${OWNER}') ~= ARGV[1] then return 0 end
  for i = 2, #ARGV, 2 do
    if ARGV[i + 1] == '' then redis.call('HDEL', KEYS[1], ARGV[i])
    else redis.call('HSET', KEYS[1], ARGV[i], ARGV[i + 1]) end
  end
  return 1`;

/**
 * One task's records, in one hash. Storm may start a task anew while its old process still runs,
 * so only the last to open the store can commit.
 */
export class RedisStore implements Store {
  private readonly link: RedisLink;
  private readonly key: string;
  private readonly owner = crypto.randomUUID();

  constructor(link: RedisLink, key: string) {
    this.link = link;
    this.key = key;
  }

  async open(): Promise<void> {
    await this.link.run(this.key, (redis) => redis.hset(this.key, OWNER, this.owner));
  }

  async load(): Promise<StoreRecord[]> {
    const records = await this.link.run(this.key, (redis) => redis.hgetallBuffer(this.key));
    return Object.entries(records)
      .filter(([id]) => id !== OWNER)
      .map(([id, bytes]) => [id.slice(1), decodeValue(bytes)]);
  }

  async commit(changes: readonly StoreRecord[]): Promise<void> {
    const pairs = changes.flatMap(([id, value]) => [
      `/${id}`,
      value === undefined ? '' : encodeValue(value),
    ]);
    const done = await this.link.run(this.key, (redis) =>
      redis.call('EVAL', [COMMIT, 1, this.key, this.owner, ...pairs]),
    );
    if (done === 1) return;
    const message = `${this.key} was deleted from Redis, or another process has taken it over. Two topologies of one name cannot share a Redis database.`;
    throw new StormError('STORE_LOCKED', message, { value: this.key });
  }

  /** The connection is its caller's, and ownership passes to whoever opens the store next. */
  close(): Promise<void> {
    return Promise.resolve();
  }
}
