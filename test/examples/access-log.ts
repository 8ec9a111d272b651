import { logLines } from '../../examples/access-log/log-lines.ts';
import { parseRequest } from '../../examples/access-log/request.ts';
import { sessions } from '../time/batch.ts';

export const makeLog = (count: number) => [...logLines(count)].join('');

const iso = (time: number) => new Date(time).toISOString();

function groupBy<T>(values: T[], keyOf: (value: T) => string) {
  const groups = new Map<string, T[]>();
  for (const value of values) {
    const key = keyOf(value);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key)!.push(value);
  }
  return [...groups.values()];
}

/** What the example should emit, from the whole log at once. */
export function expectedOf(text: string) {
  const requests = text
    .trimEnd()
    .split('\n')
    .map((line) => parseRequest(line)!);
  const gap = 1_800_000;
  const visits = groupBy(requests, ({ visitor }) => visitor)
    .flatMap((own) =>
      sessions(
        own.map(({ visitor, time }) => ({ key: visitor, time, id: 0 })),
        gap,
      ),
    )
    .map(({ key, start, end, value }) => ({
      visitor: key,
      start: iso(start),
      seconds: (end - gap - start) / 1000,
      requests: value.length,
    }));
  const minuteOf = (time: number) => iso(time - (time % 60_000));
  const rates = groupBy(requests, ({ path, time }) => path + minuteOf(time)).map((all) => {
    const errors = all.filter(({ status }) => status >= 500).length;
    const { path, time } = all[0]!;
    return {
      path,
      minute: minuteOf(time),
      requests: all.length,
      errors,
      rate: errors / all.length,
    };
  });
  return [...visits, ...rates];
}
