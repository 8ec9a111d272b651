import { spawn, type ChildProcessWithoutNullStreams } from 'node:child_process';
import { mkdtempSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { tellGuardian } from '../../processes/guardian.ts';
import { atProcessEnd } from '../../processes/reaper.ts';
import { GROUPED, removeFolder, signalChild } from '../../processes/remains.ts';
import type { ShellComponent } from '../shell-component.ts';

export interface Exit {
  readonly status: number | null;
  readonly signal: string | null;
  /** Why it never started, if it did not. */
  readonly spawnError?: NodeJS.ErrnoException;
}

export interface Output {
  stdout(chunk: Uint8Array): void;
  stderr(text: string): void;
}

const STDERR_TAIL = 4000;
/** Milliseconds from SIGTERM to SIGKILL, and from an exit to giving up on pipes that stay open. */
const GRACE = 1000;

/** One child process and its pid directory, both of which are gone once `closed` resolves. */
export class Subprocess {
  readonly pidDir = mkdtempSync(join(tmpdir(), 'rxstorm-pids-'));
  /** Resolves when the process has exited and all its output has been delivered. */
  readonly closed: Promise<Exit>;
  stderrTail = '';
  private child: ChildProcessWithoutNullStreams | undefined;
  private exited = false;
  private timer: NodeJS.Timeout | undefined;

  constructor(component: ShellComponent, output: Output) {
    const release = atProcessEnd(() => this.kill());
    tellGuardian({ folder: this.pidDir });
    this.closed = new Promise<Exit>((resolve, reject) =>
      this.spawn(component, output, resolve, reject),
    )
      .catch((spawnError: Error) => ({ status: null, signal: null, spawnError }))
      .finally(() => {
        this.exited = true;
        clearTimeout(this.timer);
        removeFolder(this.pidDir);
        release();
        tellGuardian({ folder: this.pidDir, gone: true });
      });
  }

  /** Whether it has yet to read much of what was written to it. */
  get congested(): boolean {
    return this.child?.stdin.writableNeedDrain ?? false;
  }

  write(text: string): void {
    if (this.child?.stdin.writable) this.child.stdin.write(text);
  }

  endInput(): void {
    this.child?.stdin.end();
  }

  setReading(reading: boolean): void {
    if (reading) this.child?.stdout.resume();
    else if (!this.exited) this.child?.stdout.pause();
  }

  /** Asks it to stop, and kills it if it does not. */
  terminate(): void {
    if (this.exited || this.timer) return;
    this.endInput();
    this.setReading(true);
    this.signal('SIGTERM');
    removeFolder(this.pidDir);
    this.timer = setTimeout(() => this.kill(), GRACE);
  }

  kill(): void {
    this.signal('SIGKILL');
    removeFolder(this.pidDir);
  }

  private spawn(
    { command, args, cwd, env }: ShellComponent,
    output: Output,
    resolve: (exit: Exit) => void,
    reject: (error: Error) => void,
  ): void {
    const child = spawn(command, args, {
      cwd,
      env: { ...process.env, ...env },
      detached: GROUPED,
      windowsHide: true,
    });
    child.on('error', reject);
    if (child.pid === undefined) return;
    this.child = child;
    tellGuardian({ folder: this.pidDir, pid: child.pid });
    // A broken pipe means that the child has died, which its exit will say better.
    child.stdin.on('error', () => {});
    child.stdout.on('data', (chunk: Uint8Array) => output.stdout(chunk));
    child.stderr.setEncoding('utf8').on('data', (text: string) => {
      this.stderrTail = (this.stderrTail + text).slice(-STDERR_TAIL);
      output.stderr(text);
    });
    child.on('exit', () => {
      this.signal('SIGKILL');
      this.exited = true;
      tellGuardian({ folder: this.pidDir });
      clearTimeout(this.timer);
      // A process that left the group may hold the pipes. They get one more poll before they close.
      const closePipes = (): void => [child.stdout, child.stderr].forEach((pipe) => pipe.destroy());
      this.timer = setTimeout(() => setImmediate(closePipes), GRACE);
    });
    child.on('close', (status, signal) => resolve({ status, signal }));
  }

  private signal(signal: NodeJS.Signals): void {
    if (!this.exited && this.child) signalChild(this.child.pid!, signal);
  }
}
