import { connect, type Socket } from 'node:net';
import type { TProtocol } from 'thrift';
import { check, TEXT, type Rule, type Rules } from '../../errors/check.ts';
import { messageOf, show } from '../../errors/show.ts';
import { StormError } from '../../errors/storm-error.ts';
import { peer } from '../peer.ts';
import { getClusterInfo, type Method, type Refusal } from './api.ts';
import { string, struct } from './shapes.ts';

export interface NimbusOptions {
  /** `HOST` or `HOST:PORT`, or several as a list or with commas. The port defaults to 6627. */
  readonly nimbus: string | readonly string[];
  /** Milliseconds that each call to Nimbus may take. Default 30,000. */
  readonly timeout?: number;
}

export const MILLISECONDS: Rule = [
  'a number of milliseconds from 0 to 2,000,000,000',
  (n) => typeof n === 'number' && n >= 0 && n <= 2e9,
];

const SEEDS: Rule = [
  'a host, or a list of hosts',
  (seeds) => TEXT[1](seeds) || (Array.isArray(seeds) && seeds.length > 0 && seeds.every(TEXT[1])),
];

export const NIMBUS_RULES: Rules<NimbusOptions> = { nimbus: SEEDS, timeout: MILLISECONDS };

export interface Address {
  readonly host: string;
  readonly port: number;
}

type Thrift = typeof import('thrift');

const CALL = 1;
const EXCEPTION = 3;
const Problem = struct({}, { message: [1, string] });

const REFUSALS: Record<Refusal, (detail: string) => string> = {
  NOT_AUTHORIZED: (detail) => `Nimbus does not allow this: ${detail}`,
  NO_SUCH_TOPOLOGY: (detail) =>
    `Nimbus has no such topology (${detail}). "rxstorm list" shows those that it has.`,
  TOPOLOGY_EXISTS: (detail) => `Nimbus has a topology of that name (${detail}). Kill it first.`,
  TOPOLOGY_REJECTED: (detail) => `Nimbus rejected the topology: ${detail}`,
};

export function parseSeeds(nimbus: NimbusOptions['nimbus']): Address[] {
  check('Storm', 'nimbus', nimbus, SEEDS);
  return [nimbus]
    .flat()
    .flatMap((seeds) => seeds.split(','))
    .map((seed) => {
      const [, ipv6, name, digits = '6627'] =
        /^(?:\[([\da-f:.]+)\]|([\w.-]+))(?::(\d+))?$/i.exec(seed.trim()) ?? [];
      const [host, port] = [ipv6 ?? name, Number(digits)];
      if (host !== undefined && port > 0 && port < 65_536) return { host, port };
      const message = `nimbus must be HOST or HOST:PORT, such as nimbus1:6627, not ${show(seed)}.`;
      throw new StormError('INVALID_ARGUMENT', message, { value: seed });
    });
}

/** A connection to one Nimbus, for one call at a time. */
export class Nimbus {
  private readonly thrift: Thrift;
  private readonly name: string;
  private readonly timeout: number;
  private readonly socket: Socket;
  private waiting: { resolve(reply: TProtocol): void; reject(error: unknown): void } | undefined;
  private broken: StormError | undefined;

  constructor(thrift: Thrift, { host, port }: Address, timeout: number) {
    this.thrift = thrift;
    this.name = `Nimbus at ${host}:${port}`;
    this.timeout = timeout;
    const receive = thrift.TFramedTransport.receiver((frame) => {
      // The receiver would read a negative length as one frame after another, without end.
      if (!this.waiting) throw new Error('an answer that nothing asked for');
      this.waiting.resolve(new thrift.TBinaryProtocol(frame));
      this.waiting = undefined;
    }, 0);
    this.socket = connect({ host, port, noDelay: true })
      .on('data', (bytes) => {
        try {
          receive(bytes);
        } catch (cause) {
          this.break('NIMBUS_FAILED', 'sent what is not Thrift. Check the port.', cause);
        }
      })
      .on('error', (cause: NodeJS.ErrnoException) => {
        const advice = 'Check the address, and that Nimbus runs.';
        this.break('NIMBUS_UNREACHABLE', `cannot be reached (${cause.code}). ${advice}`, cause);
      })
      .on('close', () => {
        const advice =
          'Check that this is its Thrift port, and that it needs neither SASL nor TLS.';
        this.break('NIMBUS_UNREACHABLE', `closed the connection. ${advice}`);
      });
  }

  async call<Args, Result>(method: Method<Args, Result>, args: NoInfer<Args>): Promise<Result> {
    if (this.broken) throw this.broken;
    const timer = setTimeout(() => {
      this.break('NIMBUS_TIMEOUT', `did not answer ${method.name} within ${this.timeout} ms.`);
    }, this.timeout);
    try {
      const reply = await new Promise<TProtocol>((resolve, reject) => {
        this.waiting = { resolve, reject };
        this.send(method, args);
      });
      return this.read(method, reply);
    } finally {
      clearTimeout(timer);
      this.waiting = undefined;
    }
  }

  close(): void {
    this.socket.destroy();
  }

  private send<Args>(method: Method<Args, unknown>, args: Args): void {
    const { TBinaryProtocol, TFramedTransport } = this.thrift;
    const transport = new TFramedTransport(undefined, (frame) => this.socket.write(frame!));
    const protocol = new TBinaryProtocol(transport);
    protocol.writeMessageBegin(method.name, CALL, 0);
    method.args.write(protocol, args);
    transport.flush();
  }

  private read<Result>(method: Method<unknown, Result>, reply: TProtocol): Result {
    const failed = (reason: string, cause?: unknown): StormError =>
      new StormError('NIMBUS_FAILED', `${this.name} failed on ${method.name}: ${reason}`, {
        cause,
      });
    const refusals = method.raises.map((code, index) => [code, [index + 1, Problem]] as const);
    const Outcome = struct({}, { ...Object.fromEntries(refusals), result: [0, method.result] });
    let outcome: { result?: Result; message?: string } & { [R in Refusal]?: { message?: string } };
    try {
      const kind: number = reply.readMessageBegin().mtype;
      outcome = (kind === EXCEPTION ? Problem : Outcome).read(reply);
    } catch (cause) {
      throw failed(`its answer is not Thrift (${messageOf(cause)}). Check the port.`, cause);
    }
    if (outcome.message !== undefined) throw failed(`${outcome.message}. Its log has the cause.`);
    const refusal = method.raises.find((code) => outcome[code] !== undefined);
    if (refusal) throw new StormError(refusal, REFUSALS[refusal](outcome[refusal]!.message ?? ''));
    return outcome.result as Result;
  }

  private break(code: string, reason: string, cause?: unknown): void {
    this.broken ??= new StormError(code, `${this.name} ${reason}`, { cause });
    this.waiting?.reject(this.broken);
    this.close();
  }
}

/** Asks all the seeds at once for the leader, so that a silent one costs no wait. */
async function connectToLeader(options: NimbusOptions): Promise<Nimbus> {
  const { timeout = 30_000 } = options;
  const seeds = parseSeeds(options.nimbus);
  const { default: thrift } = await peer('thrift', 'Talking to Nimbus', import('thrift'));
  const opened: Nimbus[] = [];
  const open = (address: Address): Nimbus => {
    opened.push(new Nimbus(thrift, address, timeout));
    return opened.at(-1)!;
  };
  let chosen: Nimbus | undefined;
  const viaSeed = async (seed: Address): Promise<Nimbus> => {
    const asked = open(seed);
    const { nimbuses } = await asked.call(getClusterInfo, {});
    // A lone Nimbus may know itself by a name that only its own network resolves.
    if (nimbuses.length === 1 || chosen) return asked;
    const leader = nimbuses.find(({ isLeader }) => isLeader);
    if (!leader) throw new StormError('NIMBUS_FAILED', 'Nimbus has no leader now. Try again.');
    const direct = open(leader);
    await direct.call(getClusterInfo, {});
    return direct;
  };
  try {
    return (chosen = await Promise.any(seeds.map(viaSeed)));
  } catch (cause) {
    const errors = (cause as AggregateError).errors as unknown[];
    if (errors.length === 1) throw errors[0];
    const message = `No Nimbus seed led to the leader.\n${errors.map(messageOf).join('\n')}`;
    throw new StormError('NIMBUS_UNREACHABLE', message, { cause });
  } finally {
    for (const nimbus of opened) if (nimbus !== chosen) nimbus.close();
  }
}

/** Runs `work` on a connection to the leader, and closes it. */
export async function withNimbus<T>(
  options: NimbusOptions,
  work: (nimbus: Nimbus) => Promise<T>,
): Promise<T> {
  const nimbus = await connectToLeader(options);
  try {
    return await work(nimbus);
  } finally {
    nimbus.close();
  }
}
