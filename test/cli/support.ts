import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, realpathSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { onTestFinished, vi } from 'vitest';

export const IMPORTS = `
import { execute, stateful, Topology } from 'rxstorm';
import { appendJsonLines, jsonLines, lines } from 'rxstorm/files';`;

/** The source of a topology file. `body` adds components to `topology`. */
export const topologyFile = (body, config = '{}') =>
  `${IMPORTS}\nconst topology = new Topology('test', ${config});\n${body}\nexport default topology;`;

/** A user's project, with the built package installed. */
export function project(files) {
  const root = realpathSync(mkdtempSync(join(tmpdir(), 'rxstorm cli ')));
  onTestFinished(() => rmSync(root, { recursive: true, force: true }));
  mkdirSync(join(root, 'node_modules'));
  symlinkSync(resolve('.'), join(root, 'node_modules/rxstorm'), 'junction');
  symlinkSync(resolve('node_modules/rxjs'), join(root, 'node_modules/rxjs'), 'junction');
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(root, name)), { recursive: true });
    writeFileSync(join(root, name), content);
  }
  return root;
}

export function start(cwd, ...args) {
  const child = spawn(process.execPath, [resolve('dist/lib/cli/main.js'), ...args], { cwd });
  onTestFinished(() => void child.kill('SIGKILL'));
  const seen = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr']) {
    child[name].setEncoding('utf8').on('data', (text) => (seen[name] += text));
  }
  const outputs = () =>
    seen.stdout
      .split('\n')
      .slice(0, -1)
      .map((line) => JSON.parse(line));
  const values = () => outputs().map(({ value }) => value);
  const ended = once(child, 'close').then(([code]) => ({ code, ...seen, outputs, values }));
  const until = (condition) =>
    vi.waitUntil(
      () => {
        const result = condition();
        if (!result && child.exitCode !== null) throw new Error(`it exited: ${seen.stderr}`);
        return result;
      },
      { timeout: 50_000, interval: 20 },
    );
  return { child, seen, values, ended, until };
}

export const rxstorm = (cwd, ...args) => start(cwd, ...args).ended;
