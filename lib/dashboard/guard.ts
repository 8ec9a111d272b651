import { createHash, timingSafeEqual } from 'node:crypto';
import type { IncomingHttpHeaders } from 'node:http';
import { isIPv4 } from 'node:net';
import { StormError } from '../errors/storm-error.ts';

export function isLoopback(host: string): boolean {
  return ['localhost', '::1', '[::1]'].includes(host) || (isIPv4(host) && host.startsWith('127.'));
}

/**
 * A site can point a name of its own at 127.0.0.1, and so become this server's origin. Without a
 * token, the Host header is what gives it away. Any port will do, so that tunnels work.
 */
export function checkHost({ host = '' }: IncomingHttpHeaders, token: string | undefined): void {
  if (token !== undefined || isLoopback(host.toLowerCase().replace(/:\d+$/, ''))) return;
  const message =
    'This dashboard answers only to localhost. Give it a token to reach it by another name.';
  throw new StormError('FORBIDDEN', message);
}

/** Guards data and control. The page's own files hold neither. */
export function checkCaller(headers: IncomingHttpHeaders, token: string | undefined): void {
  if (isFromAnotherPage(headers)) {
    throw new StormError('FORBIDDEN', 'Other web pages may not use this dashboard.');
  }
  if (token === undefined) return;
  const given = /^Bearer +(.*)$/i.exec(headers.authorization ?? '')?.[1] ?? '';
  if (timingSafeEqual(digest(given), digest(token))) return;
  const message = 'This dashboard needs its token, as "Authorization: Bearer TOKEN".';
  throw new StormError('UNAUTHORIZED', message);
}

/** Only a browser sets Sec-Fetch-Site, which stays right behind a proxy that rewrites Host. */
function isFromAnotherPage({ host, origin, 'sec-fetch-site': site }: IncomingHttpHeaders): boolean {
  if (site !== undefined) return site !== 'same-origin' && site !== 'none';
  return origin !== undefined && origin !== `http://${host}` && origin !== `https://${host}`;
}

function digest(text: string): Buffer {
  return createHash('sha256').update(text).digest();
}
