import { isIP } from 'node:net';
import type { Connection } from '@platformatic/kafka';
import { StormError } from '../../errors/storm-error.ts';
import type { Client } from './client.ts';
import { reasonOf } from './faults.ts';
import { loginOf, whenLapsing } from './login.ts';
import type { Address, KafkaConnection } from './options.ts';

/** A broker answers a connection's requests in order, so those that wait get one of their own. */
export interface Lane {
  readonly name: string;
  /** Milliseconds for which the broker may hold a request on purpose. */
  readonly hold: number;
}

export const PROMPT: Lane = { name: 'prompt', hold: 0 };

export type Request<Response> = (kafka: Client, connection: Connection) => Promise<Response>;

/** Each request is made in one version, which Kafka 3.1 and all later releases accept. */
function requestsOf(kafka: Client): { key: number; version: number }[] {
  return [
    kafka.fetchV13,
    kafka.findCoordinatorV4,
    kafka.heartbeatV4,
    kafka.initProducerIdV4,
    kafka.joinGroupV7,
    kafka.leaveGroupV4,
    kafka.listOffsetsV7,
    kafka.metadataV12,
    kafka.offsetCommitV8,
    kafka.offsetFetchV8,
    kafka.produceV9,
    kafka.syncGroupV5,
  ].map(({ api }) => api);
}

interface Link {
  readonly connection: Connection;
  readonly opened: Promise<void>;
  /** Requests that wait for an answer. */
  pending: number;
  /** Its login nears its end, so it is replaced as soon as nothing is pending. */
  lapsing: boolean;
}

/** Opens a connection to a broker when it is first needed, and again after it has broken. */
export class Connections {
  private readonly kafka: Client;
  private readonly component: string;
  private readonly options: KafkaConnection;
  private readonly links = new Map<string, Link>();

  constructor(kafka: Client, component: string, options: KafkaConnection) {
    this.kafka = kafka;
    this.component = component;
    this.options = options;
  }

  async send<Response>(to: Address, lane: Lane, request: Request<Response>): Promise<Response> {
    const id = `${lane.name} ${to.host}:${to.port}`;
    const known = this.links.get(id);
    if (known?.lapsing && known.pending === 0) this.drop(id, known);
    const link = this.links.get(id) ?? this.open(id, to, lane);
    link.pending++;
    try {
      await link.opened;
      return await request(this.kafka, link.connection);
    } catch (error) {
      // After anything but an answer, a request may still be pending and hold up those behind it.
      if (!(error instanceof this.kafka.ResponseError)) this.drop(id, link);
      throw error;
    } finally {
      link.pending--;
    }
  }

  close(): void {
    for (const [id, link] of this.links) this.drop(id, link);
  }

  private open(id: string, to: Address, lane: Lane): Link {
    const { clientId = 'rxstorm', connectTimeout = 5000, requestTimeout = 30_000 } = this.options;
    const { tls, tlsServerName = isIP(to.host) === 0, sasl } = this.options;
    const connection = new this.kafka.Connection(clientId, {
      connectTimeout,
      requestTimeout: requestTimeout + lane.hold,
      sasl: sasl && loginOf(this.kafka, sasl),
      ...(tls && { tls: tls === true ? {} : tls, tlsServerName }),
    });
    const link = { connection, opened: this.greet(connection, to), pending: 0, lapsing: false };
    whenLapsing(connection, () => (link.lapsing = true));
    connection.on('error', () => this.drop(id, link)).on('close', () => this.drop(id, link));
    this.links.set(id, link);
    return link;
  }

  private async greet(connection: Connection, { host, port }: Address): Promise<void> {
    const { kafka, component } = this;
    await connection.connect(host, port);
    // Some other server may accept the connection and then say nothing.
    const silence = setTimeout(
      () => connection.socket.destroy(new Error(`${host}:${port} does not answer as Kafka does`)),
      this.options.connectTimeout ?? 5000,
    );
    const { apiKeys } = await kafka.apiVersionsV3.api
      .async(connection, 'rxstorm', '1')
      .catch((cause: unknown) => {
        const why = `${host}:${port} did not answer as a Kafka broker (${reasonOf(cause)})`;
        throw new kafka.NetworkError(why);
      })
      .finally(() => clearTimeout(silence));
    for (const { key, version } of requestsOf(kafka)) {
      const offered = apiKeys.find(({ apiKey }) => apiKey === key);
      if (offered && offered.minVersion <= version && version <= offered.maxVersion) continue;
      const message = `the broker at ${host}:${port} does not take version ${version} of the ${kafka.protocolAPIsById[key]} request. Kafka 3.1 or later is needed.`;
      throw new StormError('KAFKA_UNSUPPORTED', message, { component });
    }
  }

  private drop(id: string, link: Link): void {
    if (this.links.get(id) !== link) return;
    this.links.delete(id);
    link.connection.close(() => undefined);
    link.connection.socket?.destroy();
  }
}
