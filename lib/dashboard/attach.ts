import { once } from 'node:events';
import { createServer } from 'node:http';
import { isIPv6, type AddressInfo, type Socket } from 'node:net';
import { ANYTHING, check, checkOptions, TEXT, type Rule } from '../errors/check.ts';
import { messageOf } from '../errors/show.ts';
import { StormError } from '../errors/storm-error.ts';
import type { Run } from '../runtime/run.ts';
import { pageAssets } from './assets.ts';
import { Feed } from './feed.ts';
import { isLoopback } from './guard.ts';
import { handler } from './routes.ts';

export interface DashboardOptions {
  /** Default 0, which takes any free port. */
  readonly port?: number;
  /** The address to listen on. Default `127.0.0.1`. Any but a loopback address needs a `token`. */
  readonly host?: string;
  /** A secret that each request for data or control must then carry as a bearer token. */
  readonly token?: string;
}

export interface Dashboard {
  /** The page's address, with the token in its fragment if there is one. */
  readonly url: string;
  /** Stops serving. The run goes on. */
  readonly close: () => Promise<void>;
}

const RUN: Rule = [
  'a run, such as topology.run() or await runOnWorkers(…)',
  (run) => typeof Object(run).metrics?.subscribe === 'function',
];
const PORT: Rule = [
  'an integer from 0 to 65535',
  (port) => Number.isInteger(port) && Number(port) >= 0 && Number(port) <= 65_535,
];
/** Checked apart from the other options, whose errors quote the value. */
const TOKEN = /^[\x21-\x7e]{16,}$/;
const MAX_CONNECTIONS = 128;
/** How long open pages get to take the last figures once the dashboard closes. */
const LAST_WORDS = 250;

/**
 * Serves a live page, JSON and Prometheus metrics for a run. Once the run has ended it serves the
 * final figures, and no longer keeps the process alive.
 *
 * @example
 * const dashboard = await attachDashboard(topology.run(), { port: 8080 });
 * console.log(dashboard.url);
 */
export async function attachDashboard(
  run: Run,
  options: DashboardOptions = {},
): Promise<Dashboard> {
  check('dashboard', 'the first argument', run, RUN);
  checkOptions('dashboard', options, { port: PORT, host: TEXT, token: ANYTHING });
  const { port = 0, host = '127.0.0.1', token } = options;
  checkAccess(host, token);

  const assets = await pageAssets();
  const sockets = new Set<Socket>();
  const server = createServer({ requestTimeout: 30_000, headersTimeout: 30_000 });
  server.maxConnections = MAX_CONNECTIONS;
  try {
    await once(server.listen(port, host), 'listening');
  } catch (cause) {
    throw listenError(host, port, cause);
  }
  const feed = new Feed(run, () => {
    server.unref();
    for (const socket of sockets) socket.unref();
  });
  server.on('request', handler({ run, feed, assets, token }));
  server.on('connection', (socket) => {
    sockets.add(socket.on('close', () => sockets.delete(socket)));
    if (feed.ended) socket.unref();
  });
  // A failed accept, as when the process is out of file descriptors, must not end the run.
  server.on('error', () => {});

  const close = async (): Promise<void> => {
    await feed.close();
    const deadline = setTimeout(() => server.closeAllConnections(), LAST_WORDS);
    await new Promise((resolve) => server.close(resolve));
    clearTimeout(deadline);
  };
  let closing: Promise<void> | undefined;
  return { url: urlOf(server.address() as AddressInfo, token), close: () => (closing ??= close()) };
}

function checkAccess(host: string, token: unknown): void {
  const hint = 'Make one with `openssl rand -hex 16`.';
  if (token === undefined) {
    if (isLoopback(host)) return;
    const message = `other machines could read and stop the run through ${host}, so it needs a token. ${hint}`;
    throw new StormError('TOKEN_REQUIRED', message, { component: 'dashboard', value: host });
  }
  if (typeof token === 'string' && TOKEN.test(token)) return;
  const message = `the token must be 16 or more ASCII characters, with no spaces. ${hint}`;
  throw new StormError('INVALID_ARGUMENT', message, { component: 'dashboard' });
}

function listenError(host: string, port: number, cause: unknown): StormError {
  const details = { component: 'dashboard', value: port, cause };
  return Object(cause).code === 'EADDRINUSE'
    ? new StormError(
        'PORT_IN_USE',
        `port ${port} is in use. Choose another, or 0 for any free port.`,
        details,
      )
    : new StormError(
        'CANNOT_LISTEN',
        `it cannot listen on ${host}, port ${port} (${messageOf(cause)}). Choose another address or port.`,
        details,
      );
}

function urlOf({ address, port }: AddressInfo, token: string | undefined): string {
  const everywhere = address === '0.0.0.0' || address === '::';
  const host = everywhere ? '127.0.0.1' : isIPv6(address) ? `[${address}]` : address;
  return `http://${host}:${port}/${token ? `#token=${encodeURIComponent(token)}` : ''}`;
}
