import type { Writable } from 'node:stream';
import { format } from 'node:util';
import type { Logger } from '../../tuple/task.ts';

/** A logger that formats as `console` does, and gives `log` the protocol's level. */
export function loggerOn(log: (level: number, text: string) => void): Logger {
  const at =
    (level: number) =>
    (...args: unknown[]): void =>
      log(level, format(...args));
  return { debug: at(1), info: at(2), warn: at(3), error: at(4) };
}

/** Sends all later writes to `output`, those of `console.log` among them, to `log` instead. */
export function divertOutput(output: Writable, log: (text: string) => void): void {
  output.write = (chunk: string | Uint8Array, ...rest: unknown[]): boolean => {
    log(
      Buffer.from(chunk)
        .toString()
        .replace(/\r?\n$/, ''),
    );
    const done = rest.at(-1);
    if (typeof done === 'function') process.nextTick(done);
    return true;
  };
}
