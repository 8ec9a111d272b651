import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { lastValueFrom, Subscription, toArray } from 'rxjs';
import { ack, replay, spout } from 'rxstorm';
import { onTestFinished } from 'vitest';
import { END, UNREADABLE, WAIT } from '../../../lib/spout/source.ts';

export function folder() {
  const path = mkdtempSync(join(tmpdir(), 'rxstorm-files-'));
  onTestFinished(() => rmSync(path, { recursive: true, force: true }));
  return path;
}

export function file(content, name = 'input.txt') {
  const path = join(folder(), name);
  writeFileSync(path, content);
  return path;
}

export const readAll = (source, options = {}) =>
  lastValueFrom(spout(source).pipe(replay(options), ack(), toArray()));

/** Drives one task's reader as a spout does. */
export function open(source, { taskIndex = 0, taskCount = 1, position } = {}) {
  const warnings = [];
  let signal = () => {};
  let failure;
  const reader = source.open({
    task: { taskIndex, taskCount, component: '', logger: { warn: (text) => warnings.push(text) } },
    position: structuredClone(position),
    checkpointed: true,
    lifetime: new Subscription(),
    wake: () => signal(),
    fail: (error) => ((failure = error), signal()),
  });
  onTestFinished(() => reader.close());
  async function take(count = Infinity) {
    const values = [];
    while (values.length < count) {
      if (failure) throw failure;
      const value = reader.read();
      if (value === END) break;
      if (value === WAIT) await new Promise((resolve) => (signal = resolve));
      else values.push(value === UNREADABLE ? reader.unreadable.error : value);
    }
    return values;
  }
  /** Takes `count` values and closes, giving the position after them too. */
  async function session(count = Infinity) {
    const values = await take(count);
    const position = reader.position();
    await reader.close();
    return { values, position };
  }
  return { reader, take, session, warnings };
}

export const numbered = (count, from = 0) =>
  Array.from({ length: count }, (_, index) => `line ${from + index}`);

export const text = (lines) => lines.map((line) => `${line}\n`).join('');
