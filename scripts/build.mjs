import { execFileSync, execSync } from 'node:child_process';
import { chmodSync, existsSync, readFileSync, rmSync } from 'node:fs';

const { bin } = JSON.parse(readFileSync('package.json', 'utf8'));
const DASHBOARD = 'scripts/build-dashboard.mjs';
// Standard output is left to whatever runs the build, such as `npm pack --json`.
const stdio = ['ignore', 2, 2];

rmSync('dist', { recursive: true, force: true });
try {
  execSync('tsc -p tsconfig.build.json', { stdio });
  if (existsSync(DASHBOARD)) execFileSync(process.execPath, [DASHBOARD], { stdio });
} catch (error) {
  console.error(error.message);
  process.exit(1);
}
for (const path of Object.values(bin)) if (existsSync(path)) chmodSync(path, 0o755);
