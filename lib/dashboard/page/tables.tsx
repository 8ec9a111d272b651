import type { ComponentChildren, VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { Plan } from '../../graph/plan.ts';
import { latency, short, whole } from '../model/format.ts';
import type { Part } from '../model/parts.ts';
import { Gauge, TaskBars } from '../view/figures.tsx';
import { colorAt } from '../view/palette.ts';
import { Segments } from '../view/segments.tsx';
import { rowsOf, total, worst, type Level, type Row } from './rows.ts';

interface Column {
  readonly name: string;
  readonly hint: string;
  readonly value: (row: Row) => number;
  readonly show?: (value: number, row: Row) => ComponentChildren;
  /** Left out while it is 0 in every row. */
  readonly optional?: boolean;
  readonly alarming?: boolean;
}

const LEVELS = { components: 'Components', executors: 'Executors', tasks: 'Tasks' };
const PAGE = 100;

const COLUMNS: readonly Column[] = [
  {
    name: 'Rate',
    hint: 'Tuples received per second',
    value: total((m) => m.rate),
    show: (rate) => `${short(rate)}/s`,
  },
  { name: 'Emitted', hint: 'Tuples emitted', value: total((m) => m.emitted) },
  {
    name: 'Acked',
    hint: "A bolt's finished tuples, or a spout's finished trees",
    value: total((m) => m.acked),
  },
  {
    name: 'Failed',
    hint: "A bolt's failed attempts, or a spout's trees with a dead letter",
    value: total((m) => m.failed),
    alarming: true,
  },
  {
    name: 'Timed out',
    hint: 'Attempts that timed out',
    value: total((m) => m.timedOut),
    optional: true,
    alarming: true,
  },
  {
    name: 'Dead',
    hint: 'Tuples that ran out of retries',
    value: total((m) => m.deadLettered),
    optional: true,
    alarming: true,
  },
  {
    name: 'Pending',
    hint: "Tuples that a bolt holds, or a spout's open trees",
    value: total((m) => m.pending),
  },
  {
    name: 'Waiting',
    hint: 'Tuples that wait before the grouping for a task with room',
    value: ({ part, tasks }) => (tasks ? 0 : part.waiting),
    optional: true,
  },
  { name: 'Lag', hint: 'Values unread at the source', value: total((m) => m.lag), optional: true },
  { name: 'Keys', hint: 'Keys that have state', value: total((m) => m.keys), optional: true },
  {
    name: 'Capacity',
    hint: 'The share of recent time that the busiest task was at work',
    value: worst((m) => m.capacity),
    show: (share, { part }) => part.kind === 'bolt' && <Gauge share={share} />,
  },
  {
    name: 'p50',
    hint: "Median latency: a bolt's own work, or from a spout's emit to its ack",
    value: worst((m) => m.latency.p50),
    show: latency,
  },
  {
    name: 'p99',
    hint: '99th percentile of latency',
    value: worst((m) => m.latency.p99),
    show: latency,
  },
];

const SKEW: Column = {
  name: 'Skew',
  hint: "The busiest task's rate over the mean",
  value: ({ part }) => part.skew ?? 0,
  show: (skew, { part }) =>
    skew > 0 && (
      <span class="spread">
        <TaskBars part={part} />
        {skew.toFixed(1)}×
      </span>
    ),
};

function columnsOf(level: Level, parts: readonly Part[], rows: readonly Row[]): Column[] {
  const names = new Set(parts.flatMap(({ figures }) => Object.keys(figures.counters)));
  const counters = Array.from(names, (name) => ({
    name,
    hint: "An operator's own count",
    value: total(({ counters }) => (Object.hasOwn(counters, name) ? counters[name] : 0)),
  }));
  const used = COLUMNS.filter(({ optional, value }) => !optional || rows.some(value));
  return [...used, ...counters, ...(level === 'components' ? [SKEW] : [])];
}

interface Props {
  readonly parts: readonly Part[];
  readonly plan: Plan;
  readonly selected: string | undefined;
  readonly onSelect: (id: string | undefined) => void;
}

export function Tables({ parts, plan, selected, onSelect }: Props): VNode {
  const [level, setLevel] = useState<Level>('components');
  const [order, setOrder] = useState<string>();
  const [limit, setLimit] = useState(PAGE);
  const detailed = level !== 'components';
  const filtered = detailed && selected !== undefined;
  const rows = rowsOf(level, parts, plan).filter(({ part }) => !filtered || part.id === selected);
  const columns = columnsOf(level, parts, rows);
  const by = columns.find(({ name }) => name === order);
  if (by) rows.sort((a, b) => by.value(b) - by.value(a));
  return (
    <section class="card">
      <div class="card-head">
        <h2>
          {LEVELS[level]}
          {filtered && ` of ${selected}`}
        </h2>
        <Segments label="Rows" choices={LEVELS} value={level} onChange={setLevel} />
      </div>
      <div class="table-scroll">
        <table>
          <thead>
            <tr>
              <th scope="col" class="text">
                Component
              </th>
              <th scope="col">{level === 'tasks' ? 'Task' : 'Tasks'}</th>
              {detailed && (
                <th scope="col" class="text">
                  Worker
                </th>
              )}
              {columns.map(({ name, hint }) => (
                <th key={name} scope="col" aria-sort={name === order ? 'descending' : undefined}>
                  <button
                    class="link"
                    title={hint}
                    onClick={() => setOrder(name === order ? undefined : name)}
                  >
                    {name}
                  </button>
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {rows.slice(0, limit).map((row) => {
              const { id, index, tasks } = row.part;
              return (
                <tr
                  key={`${index} ${row.tasks}`}
                  class={!detailed && id === selected ? 'selected' : ''}
                >
                  <th scope="row" class="text">
                    <button
                      class="link key"
                      style={{ '--color': colorAt(index) }}
                      title={id}
                      onClick={() => onSelect(id === selected ? undefined : id)}
                    >
                      {id}
                    </button>
                  </th>
                  <td>{row.tasks || whole(tasks.length)}</td>
                  {detailed && <td class="text">{row.thread}</td>}
                  {columns.map(({ name, value, show = whole, alarming }) => (
                    <td key={name} class={value(row) === 0 ? 'zero' : alarming ? 'alarm' : ''}>
                      {show(value(row), row)}
                    </td>
                  ))}
                </tr>
              );
            })}
          </tbody>
        </table>
      </div>
      {rows.length > limit && (
        <div class="card-head">
          <button class="slim" onClick={() => setLimit(limit * 4)}>
            Show more of {whole(rows.length)}
          </button>
        </div>
      )}
    </section>
  );
}
