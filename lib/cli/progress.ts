import type { ComponentMetrics, Metrics } from '../runtime/metrics.ts';
import { number, plural, printable, table } from './table.ts';

type Column = readonly [title: string, cell: (figures: ComponentMetrics, at: number) => string];

const COMPONENT: Column = ['component', ({ component }) => printable(component)];
const TOTALS: readonly Column[] = [
  ['emitted', ({ emitted }) => number(emitted)],
  ['acked', ({ acked }) => number(acked)],
  ['retried', ({ retried }) => number(retried)],
  ['dead', ({ deadLettered }) => number(deadLettered)],
];
const LATENCY: Column = ['p99 ms', ({ latency: { p99 } }) => p99.toFixed(p99 < 10 ? 2 : 0)];

/** The live table. Rates are over the time since `before`. */
export function progressLines(now: Metrics, before: Metrics | undefined): string[] {
  const seconds = (now.time - (before?.time ?? now.time)) / 1000;
  const rate = ({ acked }: ComponentMetrics, at: number): string =>
    number(seconds > 0 ? Math.max(0, acked - before!.components[at]!.acked) / seconds : 0);
  const title = `${printable(now.name)}: ${now.status}, ${duration(now.uptime)}`;
  return [
    [title, ...notes(now)].join(', '),
    ...render(now, [
      COMPONENT,
      ['acked/s', rate],
      ...TOTALS,
      ['pending', ({ pending }) => number(pending)],
      LATENCY,
      ['busy', ({ capacity }) => (capacity > 0 ? `${Math.round(capacity * 100)}%` : '')],
    ]),
  ];
}

/** `outcome` is a past participle, such as "finished". */
export function summaryLines(last: Metrics, outcome: string): string[] {
  const title = `${printable(last.name)} ${outcome} after ${duration(last.uptime)}`;
  return [[title, ...notes(last)].join(', '), ...render(last, [COMPONENT, ...TOTALS, LATENCY])];
}

export function deadLetterCount({ components }: Metrics): number {
  return components.reduce((sum, { deadLettered }) => sum + deadLettered, 0);
}

function render({ components }: Metrics, columns: readonly Column[]): string[] {
  return table([
    columns.map(([title]) => title),
    ...components.map((figures, at) => columns.map(([, cell]) => cell(figures, at))),
  ]);
}

/** What has no column: checkpoints, restarts, and counts such as late or dropped values. */
function notes({ checkpoint, restarts, components }: Metrics): string[] {
  return [
    ...(checkpoint ? [plural(checkpoint.count, 'checkpoint')] : []),
    ...(restarts > 0 ? [plural(restarts, 'worker restart')] : []),
    ...components.flatMap(({ component, counters }) =>
      Object.entries(counters)
        .filter(([, count]) => count > 0)
        .map(([name, count]) => printable(`${number(count)} ${name} in ${component}`)),
    ),
  ];
}

function duration(ms: number): string {
  if (ms < 60_000) return `${(ms / 1000).toFixed(1)} s`;
  const minutes = Math.floor(ms / 60_000);
  if (minutes < 60) return `${minutes} min ${Math.floor(ms / 1000) % 60} s`;
  return `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}
