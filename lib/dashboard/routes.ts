import type { IncomingMessage, RequestListener, ServerResponse } from 'node:http';
import { json } from 'node:stream/consumers';
import { messageOf } from '../errors/show.ts';
import { isStormError, StormError } from '../errors/storm-error.ts';
import type { Parallelism } from '../graph/plan.ts';
import type { Run } from '../runtime/run.ts';
import type { Assets } from './assets.ts';
import type { Feed } from './feed.ts';
import { checkCaller, checkHost } from './guard.ts';

interface Site {
  readonly run: Run;
  readonly feed: Feed;
  readonly assets: Assets;
  readonly token: string | undefined;
}

type Route = (request: IncomingMessage, response: ServerResponse) => unknown;

const JSON_TYPE = 'application/json';
const MAX_BODY = 1 << 20;
const STATUSES: Readonly<Record<string, number>> = {
  UNAUTHORIZED: 401,
  FORBIDDEN: 403,
  NOT_FOUND: 404,
  WRONG_METHOD: 405,
  NOT_RUNNING: 409,
  BODY_TOO_LARGE: 413,
  TOO_MANY_PAGES: 503,
};
const HEADERS = new Map([
  ['cache-control', 'no-store'],
  [
    'content-security-policy',
    "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
  ],
  ['cross-origin-resource-policy', 'same-origin'],
  ['x-content-type-options', 'nosniff'],
]);

export function handler(site: Site): RequestListener {
  const files = fileRoutes(site.assets);
  const routes = new Map([...files, ...apiRoutes(site)]);
  const respond: Route = (request, response) => {
    const path = request.url!.split('?', 1)[0]!;
    const name = `${request.method === 'HEAD' ? 'GET' : request.method} ${path}`;
    checkHost(request.headers, site.token);
    if (!files.has(name)) checkCaller(request.headers, site.token);
    const route = routes.get(name);
    if (route) return route(request, response);
    const method = ['GET', 'POST'].find((each) => routes.has(`${each} ${path}`));
    if (!method) throw new StormError('NOT_FOUND', 'There is nothing at this address.');
    response.setHeader('allow', method);
    throw new StormError('WRONG_METHOD', `Use ${method} for ${path}.`);
  };
  return async (request, response) => {
    try {
      await respond(request, response.setHeaders(HEADERS));
    } catch (error) {
      refuse(response, error);
    }
  };
}

function fileRoutes(assets: Assets): Map<string, Route> {
  return new Map(
    Object.entries(assets).map(([path, { type, text }]) => {
      const body = Buffer.from(text);
      return [`GET ${path}`, (_, response) => send(response, type, body)];
    }),
  );
}

function apiRoutes({ run, feed }: Site): [string, Route][] {
  const action =
    (act: (request: IncomingMessage) => unknown): Route =>
    async (request, response) => {
      if (feed.ended) throw new StormError('NOT_RUNNING', 'The run has ended.');
      await act(request);
      feed.refresh();
      send(response, JSON_TYPE, JSON.stringify({ status: run.status }));
    };
  const prometheus = 'text/plain; version=0.0.4';
  return Object.entries<Route>({
    'GET /metrics': async (_, response) => send(response, prometheus, await feed.as('prometheus')),
    'GET /api/metrics': async (_, response) => send(response, JSON_TYPE, await feed.as('json')),
    'GET /api/live': (_, response) => feed.watch(response),
    'POST /api/activate': action(() => run.activate()),
    'POST /api/deactivate': action(() => run.deactivate()),
    'POST /api/rebalance': action(async (request) => run.rebalance(await bodyOf(request))),
    // These return `run.done`, whose rejection is for the app to see.
    'POST /api/stop': action(() => void run.stop()),
    'POST /api/kill': action(() => void run.kill()),
  });
}

async function bodyOf(request: IncomingMessage): Promise<Parallelism> {
  async function* limited(): AsyncGenerator<Buffer> {
    let size = 0;
    for await (const chunk of request.iterator({ destroyOnReturn: false })) {
      size += chunk.length;
      if (size > MAX_BODY) throw new StormError('BODY_TOO_LARGE', 'The body is over 1 MiB.');
      yield chunk;
    }
  }
  try {
    return (await json(limited())) as Parallelism;
  } catch (cause) {
    request.resume();
    if (isStormError(cause)) throw cause;
    const message = `The body must be JSON such as {"workers":2,"executors":{"count":4}}: ${messageOf(cause)}`;
    throw new StormError('INVALID_JSON', message, { cause });
  }
}

function send(response: ServerResponse, type: string, body: Buffer | string): void {
  response.setHeader('content-type', `${type}; charset=utf-8`).end(body);
}

function refuse(response: ServerResponse, error: unknown): void {
  if (response.headersSent) return void response.destroy();
  const code = isStormError(error) ? error.code : 'INTERNAL';
  response.statusCode = STATUSES[code] ?? (isStormError(error) ? 400 : 500);
  if (code === 'UNAUTHORIZED') response.setHeader('www-authenticate', 'Bearer');
  send(response, JSON_TYPE, JSON.stringify({ code, message: messageOf(error) }));
}
