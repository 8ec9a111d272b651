// Lets `npm start`, `npm test` and the like be the only command on a fresh clone.
import { execSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';

const read = (path) => JSON.parse(readFileSync(path, 'utf8'));
const { packages } = read('package-lock.json');
const { dependencies, devDependencies } = packages[''];

function isInstalled(name) {
  const folder = `node_modules/${name}`;
  const manifest = `${folder}/package.json`;
  return existsSync(manifest) && read(manifest).version === packages[folder].version;
}

// npm writes this file last, so an install that was cut short lacks it.
const finished = existsSync('node_modules/.package-lock.json');
if (!finished || !Object.keys({ ...dependencies, ...devDependencies }).every(isInstalled)) {
  execSync('npm ci --include=dev --no-audit --no-fund', { stdio: ['ignore', 2, 2] });
}
