// What the cluster commands print.
import { stripVTControlCharacters } from 'node:util';
import type { Progress, TopologyStatus, TopologySummary } from '../storm/index.ts';
import { plural, table } from './table.ts';

const BAR = 30;

function tableText(rows: readonly (readonly (string | number)[])[]): string {
  const cells = rows.map((row) => row.map(String));
  return table(cells, Infinity).join('\n');
}

function duration(seconds: number): string {
  if (seconds < 120) return `${seconds} s`;
  return seconds < 7200 ? `${Math.floor(seconds / 60)} min` : `${Math.floor(seconds / 3600)} h`;
}

export function listText(topologies: readonly TopologySummary[]): string {
  if (topologies.length === 0) return 'No topologies.';
  const rows = topologies.map(({ name, status, workers, executors, tasks, uptimeSeconds }) => [
    name,
    status,
    workers,
    executors,
    tasks,
    duration(uptimeSeconds),
  ]);
  const head = ['NAME', 'STATUS', 'WORKERS', 'EXECUTORS', 'TASKS', 'UPTIME'];
  return stripVTControlCharacters(tableText([head, ...rows]));
}

export function statusText(topology: TopologyStatus): string {
  const { name, status, workers, uptimeSeconds, components } = topology;
  const rows = components.map(({ id, executors, tasks, emitted }) => [
    id,
    executors.length,
    tasks,
    emitted,
  ]);
  const errors = components.flatMap(({ id, errors: [latest] }) =>
    latest ? [`Latest error of ${id}, at ${latest.time.toISOString()}:\n${latest.message}`] : [],
  );
  const parts = [
    `${name} is ${status} on ${plural(workers, 'worker')}, up ${duration(uptimeSeconds)}.`,
    tableText([['COMPONENT', 'EXECUTORS', 'TASKS', 'BATCHES EMITTED'], ...rows]),
    ...errors,
  ];
  return stripVTControlCharacters(parts.join('\n\n'));
}

/** Shows a submission's steps, and on a terminal a bar for its upload. */
export function progressOn(stream: NodeJS.WriteStream): (progress: Progress) => void {
  return (progress) => {
    if (progress.step === 'bundle') {
      stream.write('Bundling\n');
    } else if (progress.step === 'start') {
      stream.write('Waiting for the components to run. Storm may take a minute to report it.\n');
    } else {
      const { sent, total } = progress;
      const bar = '#'.repeat(Math.floor((BAR * sent) / total)).padEnd(BAR, '.');
      const line = `Uploading [${bar}] ${Math.ceil(sent / 1000)} of ${Math.ceil(total / 1000)} kB`;
      if (stream.isTTY) stream.write(`\r${line}${sent === total ? '\n' : ''}`);
      else if (sent === total) stream.write(`${line}\n`);
    }
  };
}
