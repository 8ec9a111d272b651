import { spawnSync } from 'node:child_process';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';

const require = createRequire(import.meta.url);
const manifest = require.resolve('typescript/package.json');
const TSC = join(dirname(manifest), require(manifest).bin.tsc);

/** Type-checks a project, and returns tsc's exit status and all that it printed. */
export function tsc(project: string) {
  const args = [TSC, '--project', project, '--pretty', 'false'];
  const { status, stdout, stderr } = spawnSync(process.execPath, args, { encoding: 'utf8' });
  return { status, output: stdout + stderr };
}
