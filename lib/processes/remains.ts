import { rmSync } from 'node:fs';

/** A group of its own lets one signal reach what a child has started, and spares it a Ctrl-C. */
export const GROUPED = process.platform !== 'win32';

export function signalChild(pid: number, signal: NodeJS.Signals): void {
  try {
    process.kill(GROUPED ? -pid : pid, signal);
  } catch {
    // Nothing is left to signal.
  }
}

export function removeFolder(path: string): void {
  rmSync(path, { recursive: true, force: true, maxRetries: 2, retryDelay: 1 });
}
