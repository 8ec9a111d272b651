import type { Counts, TopologyInfo } from './nimbus/api.ts';
import { isDataStream } from './wire.ts';

export interface ExecutorStatus {
  /** Storm's ids of its tasks. */
  readonly tasks: readonly number[];
  readonly host: string;
  readonly port: number;
}

export interface ComponentStatus {
  readonly id: string;
  readonly tasks: number;
  readonly executors: readonly ExecutorStatus[];
  /** Storm tuples, each a batch of values, as of the workers' last report to Nimbus. */
  readonly emitted: number;
  /** The latest first, without the broken pipes that follow a task's own error. */
  readonly errors: readonly { readonly time: Date; readonly message: string }[];
}

export interface TopologyStatus {
  readonly id: string;
  readonly name: string;
  /** `ACTIVE`, `INACTIVE`, `REBALANCING` or `KILLED`. */
  readonly status: string;
  readonly uptimeSeconds: number;
  readonly workers: number;
  /** Without Storm's own, such as the ackers. */
  readonly components: readonly ComponentStatus[];
}

/** How Storm begins an error that a child process has reported. */
const REPORTED = 'java.lang.Exception: Shell Process Exception: ';
/** The seconds that a worker takes to go down after such an error. */
const AFTERMATH = 10;

/** The sum since the start, over the streams that `wanted` picks. */
export function total(counts: Counts | undefined, wanted: (stream: string) => boolean): number {
  const streams = counts?.find(([window]) => window === ':all-time')?.[1] ?? [];
  return streams.reduce((sum, [stream, count]) => sum + (wanted(stream) ? count : 0), 0);
}

/** Drops the frames of Java and JavaScript, which say only where the error was passed on. */
export function withoutStack(text: string): string {
  return text
    .replace(REPORTED, '')
    .replaceAll(/^\s+(at .*|\.\.\. \d+ more)\n?/gm, '')
    .trim();
}

/** A failed task takes its worker along, and Storm reports a broken pipe for every task there. */
export function withoutAftermath(errors: TopologyInfo['errors']): TopologyInfo['errors'] {
  const causes = errors.flatMap(([, own]) => own.filter(({ text }) => text.startsWith(REPORTED)));
  return errors.map(([component, own]) => [
    component,
    own.filter(
      (error) =>
        causes.includes(error) ||
        causes.every(({ seconds }) => Math.abs(error.seconds - seconds) > AFTERMATH),
    ),
  ]);
}

export function toStatus(info: TopologyInfo): TopologyStatus {
  const { id, name, status, uptimeSeconds } = info;
  const components = withoutAftermath(info.errors)
    .filter(([component]) => !component.startsWith('__'))
    .map(([component, errors]): ComponentStatus => {
      const own = info.executors
        .filter((executor) => executor.component === component)
        .sort((a, b) => a.tasks.first - b.tasks.first);
      const executors = own.map(({ tasks: { first, last }, host, port }) => ({
        tasks: Array.from({ length: last - first + 1 }, (_, index) => first + index),
        host,
        port,
      }));
      return {
        id: component,
        tasks: executors.reduce((sum, { tasks }) => sum + tasks.length, 0),
        executors,
        emitted: own.reduce((sum, { stats }) => sum + total(stats?.emitted, isDataStream), 0),
        errors: errors.map(({ text, seconds }) => ({
          time: new Date(seconds * 1000),
          message: withoutStack(text),
        })),
      };
    })
    .sort((a, b) => a.id.localeCompare(b.id));
  const workers = new Set(info.executors.map(({ host, port }) => `${host}:${port}`)).size;
  return { id, name, status, uptimeSeconds, workers, components };
}
