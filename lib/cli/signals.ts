import { constants } from 'node:os';
import type { Run } from '../runtime/run.ts';

/** npm and npx pass on a Ctrl-C that the terminal has delivered already, so it comes twice. */
const ECHO = 200;
/** Milliseconds that clean-up gets after a kill. */
const GRACE = 5000;

/** The first SIGINT or SIGTERM drains the run, the second kills it, and a third exits at once. */
export class Signals {
  count = 0;
  /** What a shell reports for a process that the latest signal ended. */
  exitCode = 0;
  private last = -Infinity;

  constructor(run: Run) {
    for (const name of ['SIGINT', 'SIGTERM'] as const) {
      process.on(name, () => this.receive(run, 128 + constants.signals[name]));
    }
  }

  private receive(run: Run, exitCode: number): void {
    if (performance.now() - this.last < ECHO) return;
    this.last = performance.now();
    this.exitCode = exitCode;
    // Both calls return `run.done`, whose failure is reported by the one who awaits it.
    if (++this.count === 1) {
      process.stderr.write('Finishing what has been read. Press Ctrl-C again to kill.\n');
      void run.stop();
    } else if (this.count === 2) {
      void run.kill();
      setTimeout(() => process.exit(exitCode), GRACE);
    } else {
      process.exit(exitCode);
    }
  }
}
