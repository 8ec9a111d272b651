import { useEffect, useState } from 'preact/hooks';
import type { Description } from '../../graph/description.ts';
import type { Parallelism } from '../../graph/plan.ts';
import { isOver, POINTS_KEPT, type Point, type Reading, type Update } from '../model/trend.ts';

export interface Live {
  readonly description: Description;
  readonly reading: Reading;
  readonly points: readonly Point[];
}

export interface Connection {
  readonly live?: Live | undefined;
  /** Why the figures are not current. */
  readonly fault?: { readonly code: string; readonly message: string };
}

export type Action = 'activate' | 'deactivate' | 'rebalance' | 'stop' | 'kill';

const TOKEN = 'rxstorm-token';
const RETRY = 2000;
const LOST = { code: 'LOST', message: 'The dashboard does not answer. Trying again…' };

/** Moves a token out of the address, where it would be copied and seen. Says if there was one. */
export function takeTokenFromAddress(): boolean {
  const token = new URLSearchParams(location.hash.slice(1)).get('token');
  if (token === null) return false;
  setToken(token);
  history.replaceState(null, '', location.pathname);
  return true;
}

export function setToken(token: string): void {
  // A header cannot carry other characters, and no token has them.
  sessionStorage.setItem(TOKEN, token.replace(/[^\x21-\x7e]/g, ''));
}

/** Addresses are relative, so that a proxy may serve the page under any path. */
async function request(path: string, init: RequestInit): Promise<Response> {
  const token = sessionStorage.getItem(TOKEN);
  const headers = token ? { authorization: `Bearer ${token}` } : undefined;
  const response = await fetch(`api/${path}`, { ...init, headers });
  if (response.ok) return response;
  const { code, message } = await response.json();
  throw Object.assign(new Error(message), { name: 'Refusal', code });
}

export async function act(action: Action, parallelism?: Parallelism): Promise<void> {
  await request(action, { method: 'POST', body: JSON.stringify(parallelism) });
}

async function readUpdates(signal: AbortSignal, take: (update: Update) => void): Promise<void> {
  const { body } = await request('live', { signal });
  const reader = body!.pipeThrough(new TextDecoderStream()).getReader();
  let rest = '';
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = chunk.value.split('\n');
    lines[0] = rest + lines[0];
    rest = lines.pop()!;
    for (const line of lines) take(JSON.parse(line));
  }
}

function merged(live: Live | undefined, { description, reading, points }: Update): Live {
  if (description) return { description, reading, points };
  const fresh = points.filter(({ time }) => time > (live!.points.at(-1)?.time ?? 0));
  return { ...live!, reading, points: [...live!.points, ...fresh].slice(-POINTS_KEPT) };
}

/** Follows the run while the page is in view. A run that starts on the same port takes its place. */
export function useConnection(): Connection {
  const [connection, setConnection] = useState<Connection>({});
  useEffect(() => {
    let controller = new AbortController();
    let live: Live | undefined;
    const follow = async (signal: AbortSignal): Promise<void> => {
      while (!signal.aborted) {
        const fault = await readUpdates(signal, (update) => {
          live = merged(live, update);
          setConnection({ live });
        }).then(
          () => LOST,
          (error) => (error.name === 'Refusal' ? error : LOST),
        );
        const final = live && isOver(live.reading.metrics.status) && fault === LOST;
        if (!signal.aborted && !final) setConnection({ live, fault });
        await new Promise((resolve) => setTimeout(resolve, RETRY));
      }
    };
    const restart = (): void => {
      controller.abort();
      controller = new AbortController();
      if (!document.hidden) void follow(controller.signal);
    };
    restart();
    document.addEventListener('visibilitychange', restart);
    return () => {
      document.removeEventListener('visibilitychange', restart);
      controller.abort();
    };
  }, []);
  return connection;
}
