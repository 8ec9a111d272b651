// The entry of a submitted bundle. Storm starts one such process for each task.
import { resolve } from 'node:path';
import { messageOf } from '../../errors/show.ts';
import { isStormError } from '../../errors/storm-error.ts';
import { topologyOf } from '../../loader/exported.ts';
import { divertOutput } from '../../multilang/child/logging.ts';
import { connectToParent } from '../../multilang/child/parent.ts';
import { shellListeners } from '../../multilang/shell-component.ts';
import type { Description, Settings, ShellCommand, TaskSettings } from '../manifest.ts';
import { inspect } from './inspect.ts';
import { loadRedis } from './redis-link.ts';
import { serve } from './serve.ts';

type Load = () => Promise<unknown>;

/**
 * Serves a task; or, on the client, where the components are not yet known, describes them. `load`
 * imports the topology's file, which must wait until stdout is safe from its logging.
 */
export async function main(
  file: string,
  load: Load,
  settings: Settings | TaskSettings,
): Promise<void> {
  if (!('components' in settings)) {
    // A supervisor gives the file no channel, and what it sent here would pass for the description.
    const send = process.send!.bind(process);
    process.send = undefined;
    send(await describe(file, load, settings));
    return;
  }
  const parent = await connectToParent();
  // Storm does not read stderr, and a full pipe would block the process.
  divertOutput(process.stderr, (text) => parent.log(3, text));
  const task = serve(parent, settings, () => topologyOf(file, load, settings.params));
  process.on('uncaughtException', task.fail).on('SIGTERM', task.stop);
  process.exit((await task.done) ? 0 : 1);
}

async function describe(
  file: string,
  load: Load,
  { params, redis }: Settings,
): Promise<Description> {
  const hasRedis = redis !== undefined;
  const shells: ShellCommand[] = [];
  shellListeners().add(({ command, args, cwd = '.' }) =>
    shells.push({ command, args, cwd: resolve(cwd) }),
  );
  try {
    const manifest = inspect((await topologyOf(file, load, params)).graph(), hasRedis);
    if (hasRedis) await loadRedis();
    return { manifest: { ...manifest, shells } };
  } catch (error) {
    const { code, cause } = isStormError(error) ? error : { code: 'LOAD_FAILED', cause: error };
    const advice = ADVICE[String(Object(cause).code)] ?? '';
    return { code, message: messageOf(error) + advice };
  }
}

const ADVICE: Record<string, string> = {
  ENOENT: '\nOnly the code is uploaded unasked. Name other files with the include option.',
  MODULE_NOT_FOUND:
    '\nName a package that cannot be bundled with the external option, and its folder with include.',
};
