import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, openSync, readFileSync, rmSync, closeSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text as read } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import fc from 'fast-check';
import { expect, onTestFinished } from 'vitest';
import { text } from '../workers/fixtures/word-count.mjs';

export const SCRIPT = fileURLToPath(new URL('fixtures/count.mjs', import.meta.url));

export function scratch() {
  const folder = mkdtempSync(join(tmpdir(), 'rxstorm-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

export async function runCount(stdout, ...args) {
  const child = spawn(process.execPath, [SCRIPT, ...args.map(String)], {
    stdio: ['ignore', stdout, 'pipe'],
  });
  const [stderr, [code, signal]] = await Promise.all([read(child.stderr), once(child, 'close')]);
  return { stderr, code, signal };
}

/** Kills the count at seeded points, lets it finish, and expects each count of each word and no other. */
export async function expectExactAfterKills(workers, kills, seed) {
  const folder = scratch();
  const log = openSync(join(folder, 'log'), 'a');
  const state = join(folder, 'state');
  const points = fc.sample(fc.noBias(fc.integer({ min: 1, max: Math.floor(5500 / kills) })), {
    seed,
    numRuns: kills,
  });
  for (const point of points)
    expect(await runCount(log, state, workers, point)).toMatchObject({ signal: 'SIGKILL' });
  expect(await runCount(log, state, workers, 'stored')).toMatchObject({ signal: 'SIGKILL' });
  const lines = () => readFileSync(join(folder, 'log'), 'utf8').trim().split('\n');
  const before = lines().length;
  expect(await runCount(log, state, workers)).toMatchObject({ code: 0, stderr: '' });
  closeSync(log);
  const printed = lines();
  const counts = new Map();
  const expected = text(600)
    .join(' ')
    .split(' ')
    .map((word) => `${word} ${counts.set(word, (counts.get(word) ?? 0) + 1).get(word)}`);
  expect([...new Set(printed)].sort()).toEqual(expected.sort());
  // A run that started over would print everything again.
  expect(printed.length - before).toBeLessThan(expected.length);
}
