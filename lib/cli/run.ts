import { fstatSync } from 'node:fs';
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { messageOf } from '../errors/show.ts';
import { isStormError, StormError } from '../errors/storm-error.ts';
import { loadTopology } from '../loader/index.ts';
import type { Metrics } from '../runtime/metrics.ts';
import type { Run, RunOptions } from '../runtime/run.ts';
import { OutputWriter } from './output-writer.ts';
import { deadLetterCount, progressLines, summaryLines } from './progress.ts';
import { isClosedPipe, Screen } from './screen.ts';
import { Signals } from './signals.ts';
import { plural } from './table.ts';

export interface RunFlags {
  readonly workers?: number;
  readonly param?: Record<string, string>;
  readonly deadLetters?: string;
  readonly state?: string;
  readonly checkpointInterval?: number;
  readonly ui?: number | true;
  readonly uiHost?: string;
  readonly uiToken?: string;
  readonly debug?: true;
  readonly progress?: true;
  readonly quiet?: true;
}

/** `rxstorm run`. Returns the exit code, or throws the run's failure. */
export async function run(file: string, argv: string[], flags: RunFlags): Promise<number> {
  checkFlags(flags);
  const screen = new Screen();
  const writer = new OutputWriter((text) => screen.data(text));
  const serve = flags.ui === undefined ? undefined : await import('../dashboard/index.ts');
  const running = await start(file, argv, flags, await runOptions(flags, writer));
  const signals = new Signals(running);
  const ended = running.done.then(
    () => undefined,
    (error: unknown) => ({ error }),
  );
  const live = showsProgress(flags);
  let latest: Metrics | undefined;
  const watched = running.metrics.forEach((metrics) => {
    if (live) screen.show(progressLines(metrics, latest));
    latest = metrics;
  });

  let dashboard;
  if (serve) {
    // Nothing is read until it is known that the dashboard can listen.
    running.deactivate();
    const port = flags.ui === true ? 0 : flags.ui;
    try {
      dashboard = await serve.attachDashboard(running, {
        port,
        host: flags.uiHost,
        token: flags.uiToken,
      });
    } catch (error) {
      await running.kill();
      throw error;
    }
    process.stderr.write(`Dashboard: ${dashboard.url}\n`);
    running.activate();
  }

  const failure = await ended;
  const killed = running.status === 'killed';
  await Promise.all([watched, dashboard?.close(), killed || writer.close()]);
  screen.show([]);
  if (failure && isStormError(failure.error) && failure.error.code === 'OUTPUT_FAILED') {
    const { cause, component } = failure.error;
    if (isClosedPipe(cause)) return 0;
    const message = `its output cannot be printed: ${messageOf(cause)}`;
    throw new StormError('OUTPUT_FAILED', message, { component, cause });
  }
  const outcome = running.status === 'finished' && signals.count > 0 ? 'stopped' : running.status;
  const hasRead = latest!.components.some(({ received }) => received > 0);
  if (!flags.quiet && (hasRead || !failure)) {
    process.stderr.write(`${summaryLines(latest!, outcome).join('\n')}\n`);
  }
  const dead = deadLetterCount(latest!);
  if (flags.deadLetters && dead > 0) {
    process.stderr.write(`${plural(dead, 'dead letter')} went to ${flags.deadLetters}.\n`);
  }
  if (failure) throw failure.error;
  return killed ? signals.exitCode || 1 : 0;
}

function checkFlags(flags: RunFlags): void {
  const needs = (flag: string, other: string): never => {
    throw new StormError('INVALID_ARGUMENT', `${flag} does nothing without ${other}.`);
  };
  if (flags.checkpointInterval && !flags.state) needs('--checkpoint-interval', '--state');
  if (flags.uiHost && flags.ui === undefined) needs('--ui-host', '--ui');
}

/** Each part is imported only if its flag is given, which keeps the start quick. */
async function runOptions(flags: RunFlags, writer: OutputWriter): Promise<RunOptions> {
  const { debug, deadLetters, state, checkpointInterval } = flags;
  return {
    debug,
    checkpointInterval,
    onOutput: writer.write,
    deadLetter:
      deadLetters === undefined
        ? undefined
        : (await import('./dead-letters.ts')).deadLetterFile(deadLetters),
    store:
      state === undefined ? undefined : (await import('../checkpoints/index.ts')).diskStore(state),
  };
}

async function start(
  file: string,
  argv: string[],
  { workers, param: params = {} }: RunFlags,
  options: RunOptions,
): Promise<Run> {
  if (workers === undefined || workers === 1) {
    const topology = await loadTopology(file, params);
    workers ??= topology.describe().workers;
    if (workers === 1) return topology.run(options);
  }
  const { runOnWorkers } = await import('../workers/index.ts');
  return runOnWorkers(pathToFileURL(resolve(file)), { ...options, workers, argv, params });
}

/** The program at the other end of a pipe may be printing to the same terminal. */
function showsProgress({ quiet, progress }: RunFlags): boolean {
  if (quiet || !process.stderr.isTTY || process.env.TERM === 'dumb') return false;
  const stdout = fstatSync(1);
  return progress ?? !(stdout.isFIFO() || stdout.isSocket());
}
