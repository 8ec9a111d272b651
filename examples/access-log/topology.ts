// Visitors' sessions, and each path's error rate by the minute, from a web server's access log.
//   npx rxstorm run examples/access-log/topology.ts --state .cache/access-log
// Stop or kill it at any point: the same command goes on from its last checkpoint.
import { execute, sessionWindow, toStream, Topology, tumblingWindow } from 'rxstorm';
import { lines } from 'rxstorm/files';
import { parseRequest, type Request } from './request.ts';

export interface Params {
  /** The log file. Default: the sample beside this file. */
  readonly log?: string;
  /** Waits for more lines at the end of the file. */
  readonly follow?: boolean;
}

const MINUTE = 60_000;

const byRequestTime = {
  timestamp: 'time',
  // The server's own timeout bounds how far a line can be behind.
  lag: MINUTE,
  late: (request: Request) => [toStream('late', request)],
} as const;

const iso = (time: number): string => new Date(time).toISOString();

export default function accessLog({ log, follow = false }: Params = {}): Topology {
  const topology = new Topology('access-log');
  const source = lines(log ?? new URL('sample.log', import.meta.url), { follow });
  const requests = topology.bolt(
    'parse',
    topology.spout('log', source).shuffleGrouping(),
    execute((line) => (line.trim() ? [parseRequest(line) ?? toStream('malformed', line)] : [])),
    { executors: 2 },
  );

  const gap = 30 * MINUTE;
  topology.bolt(
    'sessions',
    requests.fieldsGrouping('visitor'),
    sessionWindow({
      ...byRequestTime,
      gap,
      initial: 0,
      update: (count) => count + 1,
      merge: (a, b) => a + b,
      emit: (count, { key, start, end }) => ({
        visitor: key,
        start: iso(start),
        seconds: (end - gap - start) / 1000,
        requests: count,
      }),
    }),
    { executors: 4 },
  );

  topology.bolt(
    'errors',
    requests.fieldsGrouping('path'),
    tumblingWindow({
      ...byRequestTime,
      size: MINUTE,
      initial: { requests: 0, errors: 0 },
      update(tally, { status }) {
        tally.requests++;
        if (status >= 500) tally.errors++;
      },
      emit: (tally, { key, start }) => ({
        path: key,
        minute: iso(start),
        ...tally,
        rate: tally.errors / tally.requests,
      }),
    }),
    { executors: 4 },
  );
  return topology;
}
