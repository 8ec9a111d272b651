import { existsSync } from 'node:fs';
import { messageOf, show } from '../../errors/show.ts';
import { StormError } from '../../errors/storm-error.ts';
import type { ShellComponent } from '../shell-component.ts';
import type { Exit } from './subprocess.ts';

/** What a child left that may explain its end. */
export interface LastWords {
  readonly stderr: string;
  /** Output that no line `end` followed. */
  readonly stdout: string;
  /** The text of an `error` message, if nothing has succeeded since. */
  readonly error: string | undefined;
}

export function describeExit({ status, signal }: Exit): string {
  return signal ? `was killed by ${signal}` : `exited with status ${status}`;
}

/** The error of a child that `did` something fatal, such as "exited with status 1". */
export function childError(
  code: string,
  component: string,
  did: string,
  { stderr, stdout, error }: LastWords,
  value?: unknown,
): StormError {
  const parts = [
    `the child ${did}`,
    stdout && `Its stdout ends with ${show(stdout)}, with no line "end" after it.`,
    error && `It reported:\n${error.trim()}`,
    stderr.trim() && `Its stderr ends with:\n${stderr.trim()}`,
  ];
  return new StormError(code, parts.filter(Boolean).join('\n'), { component, value });
}

export function spawnError(
  component: string,
  { command, cwd }: ShellComponent,
  cause: NodeJS.ErrnoException,
): StormError {
  const details = { component, value: command, cause };
  if (cwd !== undefined && !existsSync(cwd)) {
    return new StormError('SPAWN_FAILED', `the cwd ${show(cwd)} does not exist.`, details);
  }
  if (cause.code === 'ENOENT') {
    const remedy = /\s/.test(command)
      ? 'No shell is involved: give the program alone, and its arguments in the array.'
      : 'Install it, or give its full path.';
    const message = `the command ${show(command)} was not found. ${remedy}`;
    return new StormError('COMMAND_NOT_FOUND', message, details);
  }
  const remedy =
    cause.code === 'EACCES' ? ' Make it executable, or give its interpreter as the command.' : '';
  const message = `cannot start ${show(command)}: ${messageOf(cause)}.${remedy}`;
  return new StormError('SPAWN_FAILED', message, details);
}

export function keepsFailing(component: string, times: number, last: StormError): StormError {
  const reason = last.message.slice(component.length + 2);
  const count = times === 1 ? 'once' : `${times} times in a row`;
  const message = `gave up on a child that failed ${count} (see maxRestarts). The last time, ${reason}`;
  return new StormError('CHILD_FAILED', message, { component, value: last.value, cause: last });
}
