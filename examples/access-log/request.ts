export interface Request {
  readonly visitor: string;
  /** When the request began. A server writes the line when it ends, so lines are out of order. */
  readonly time: number;
  readonly path: string;
  readonly status: number;
}

// The Common Log Format, with which Apache's and nginx's "combined" format begins.
const LINE =
  /^(\S+) \S+ \S+ \[(\d\d)\/(\w{3})\/(\d{4}):([\d:]{8}) ([+-]\d{4})\] "((?:[^"\\]|\\.)*)" (\d{3}) /;

/** Gives `undefined` for a line in any other format. */
export function parseRequest(line: string): Request | undefined {
  const [, visitor, day, month, year, clock, zone, request, status] = LINE.exec(line) ?? [];
  const time = Date.parse(`${day} ${month} ${year} ${clock} ${zone}`);
  if (visitor === undefined || Number.isNaN(time)) return undefined;
  // A client that hangs up or talks nonsense is logged with no path.
  const path = request!.split(' ')[1]?.split('?')[0] ?? '-';
  return { visitor, time, path, status: Number(status) };
}
