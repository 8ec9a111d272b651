import { fork } from 'node:child_process';
import { once } from 'node:events';
import { StormError } from '../../errors/storm-error.ts';
import type { Description, Manifest, Settings } from '../manifest.ts';
import type { Stage } from './stage.ts';

const TIMEOUT = 120_000;

/**
 * Runs the staged bundle here, as a supervisor would, and has it describe its topology. So what
 * would not load there fails before the upload, and what the module opens ends with the child.
 */
export async function describe(stage: Stage, settings: Settings): Promise<Manifest> {
  const child = fork(stage.addLauncher(settings), {
    execArgv: [],
    stdio: ['ignore', 'ignore', 'pipe', 'ipc'],
    timeout: TIMEOUT,
    killSignal: 'SIGKILL',
  });
  let stderr = '';
  let description: Description | undefined;
  child.stderr!.setEncoding('utf8').on('data', (text: string) => {
    stderr = (stderr + text).slice(-4000);
  });
  child.once('message', (message: Description) => {
    description = message;
    child.kill('SIGKILL');
  });
  await once(child, 'close');
  if (description && 'manifest' in description) return description.manifest;
  const reason = child.killed ? `did not load within ${TIMEOUT} ms` : 'ended the process';
  const { code, message } = description ?? {
    code: 'LOAD_FAILED',
    message: `The topology's file ${reason}. It must export a topology, and not run it.\n${stderr}`,
  };
  throw new StormError(code, stage.unstage(message).trim());
}
