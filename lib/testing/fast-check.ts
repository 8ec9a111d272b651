import { createRequire } from 'node:module';
import type * as FastCheck from 'fast-check';
import { StormError } from '../errors/storm-error.ts';

/** The optional peer. It is loaded on first use, so that the rest of the kit works without it. */
export function fastCheck(component: string): typeof FastCheck {
  try {
    return createRequire(import.meta.url)('fast-check') as typeof FastCheck;
  } catch (cause) {
    if ((cause as NodeJS.ErrnoException).code !== 'MODULE_NOT_FOUND') throw cause;
    const message = 'it needs the package "fast-check". Run: npm install --save-dev fast-check';
    throw new StormError('MISSING_PEER', message, { component, value: 'fast-check', cause });
  }
}
