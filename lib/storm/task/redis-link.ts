import type { Redis } from 'ioredis';
import { messageOf } from '../../errors/show.ts';
import { StormError } from '../../errors/storm-error.ts';
import { peer } from '../peer.ts';

export async function loadRedis(): Promise<typeof Redis> {
  return (await peer('ioredis', 'State in Redis', import('ioredis'))).default.Redis;
}

/** A connection that outlasts a short outage: a command fails only after some seconds of retries. */
export class RedisLink {
  private readonly redis: Redis;
  private readonly name: string;
  /** Why the connection is down. A command's own error says only that it ran out of retries. */
  private outage: unknown;

  private constructor(redis: Redis, url: string) {
    this.name = `Redis at ${new URL(url).host}`;
    this.redis = redis
      .on('error', (error) => void (this.outage = error))
      .on('ready', () => void (this.outage = undefined));
  }

  static async connect(url: string): Promise<RedisLink> {
    const redis = new (await loadRedis())(url, { lazyConnect: true, commandTimeout: 60_000 });
    const link = new RedisLink(redis, url);
    try {
      await redis.connect();
      return link;
    } catch (error) {
      link.close();
      const cause = link.outage ?? error;
      const advice = /SELF_SIGNED|UNABLE_TO_(VERIFY|GET_ISSUER)/.test(String(Object(cause).code))
        ? "To trust it, set NODE_EXTRA_CA_CERTS in Storm's topology.environment."
        : 'Check the redis option, which must work from the supervisors.';
      const message = `${link.name} cannot be used: ${reasonOf(cause)}. ${advice}`;
      throw new StormError('STORE_FAILED', message, { cause });
    }
  }

  /** Runs a command on `key`. */
  async run<T>(key: string, command: (redis: Redis) => Promise<T>): Promise<T> {
    try {
      return await command(this.redis);
    } catch (error) {
      const cause = this.outage ?? error;
      const message = `${this.name} failed on ${key}: ${reasonOf(cause)}`;
      throw new StormError('STORE_FAILED', message, { cause });
    }
  }

  close(): void {
    this.redis.disconnect();
  }
}

/** A host with several addresses fails with an error for each, and no message of its own. */
function reasonOf(error: unknown): string {
  return error instanceof AggregateError
    ? error.errors.map(messageOf).join(', ')
    : messageOf(error);
}
