import { randomUUID } from 'node:crypto';
import { readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { lastValueFrom, toArray, type Observable } from 'rxjs';
import { onTestFinished, vi } from 'vitest';

export const fixture = (name: string) => join(import.meta.dirname, 'fixtures', name);
export const all = <T>(source: Observable<T>) => lastValueFrom(source.pipe(toArray()));
export const failureOf = (source: Observable<unknown>) =>
  all(source).then(
    (values) => Promise.reject(new Error(`it completed with ${JSON.stringify(values)}`)),
    (error) => error,
  );
export const until = (condition: () => unknown) =>
  vi.waitUntil(condition, { timeout: 30_000, interval: 5 });

/** A logger that keeps its lines. `notes` are the JSON objects that a fixture logged. */
export function recorder() {
  const lines: { level: string; text: string }[] = [];
  const at =
    (level: string) =>
    (...parts: string[]) =>
      void lines.push({ level, text: parts.join(' ') });
  const texts = (level: string) => lines.filter((l) => l.level === level).map((l) => l.text);
  const notes = (name: string) =>
    texts('info')
      .filter((text) => text.includes(' {"'))
      .map((text) => JSON.parse(text.slice(text.indexOf(' {"'))))
      .filter((note) => name in note)
      .map((note) => note[name]);
  const logger = { debug: at('debug'), info: at('info'), warn: at('warn'), error: at('error') };
  return { logger, texts, notes };
}

/** The environment in which a fixture's `firstTime()` is true once. */
export function once() {
  const MARK = join(tmpdir(), `rxstorm-test-${randomUUID()}`);
  onTestFinished(() => rmSync(MARK, { force: true }));
  return { MARK };
}

export function isRunning(pid: number) {
  try {
    process.kill(pid, 0);
    // An orphan stays a zombie where nothing reaps it, as in many containers.
    return (
      process.platform !== 'linux' || !readFileSync(`/proc/${pid}/stat`, 'utf8').includes(') Z ')
    );
  } catch {
    return false;
  }
}
