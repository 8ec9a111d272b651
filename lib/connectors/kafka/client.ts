import type * as Platformatic from '@platformatic/kafka';
import { messageOf } from '../../errors/show.ts';
import { StormError } from '../../errors/storm-error.ts';
import { withJavaFraming } from './snappy.ts';

/**
 * The client gives us connections, TLS, SASL, compression and the encoding of each request. Its
 * `Consumer` is not used: that rejoins a group without letting open trees finish, commits again
 * after a rejoin whether or not the partition is still its own, and lets some aborted records pass.
 */
export type Client = typeof Platformatic;

let loaded: Promise<Client> | undefined;

/** Version 1 cannot read the Snappy that Java writes. What it could read is read as before. */
function mendSnappy(kafka: Client): Client {
  const { snappy } = kafka.compressionsAlgorithms;
  Object.assign(snappy, { decompressSync: withJavaFraming(snappy.decompressSync) });
  return kafka;
}

export async function loadClient(component: string): Promise<Client> {
  try {
    return await (loaded ??= import('@platformatic/kafka').then(mendSnappy));
  } catch (cause) {
    const version = Number.parseInt(process.versions.node) < 22 ? '@1' : '';
    const message = `the Kafka client could not be loaded (${messageOf(cause)}). Install it with: npm install @platformatic/kafka${version}`;
    throw new StormError('MISSING_PEER', message, { component, cause });
  }
}
