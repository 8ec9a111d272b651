import type { Logger } from '../../tuple/task.ts';
import type { Charset } from './charset.ts';

/** Whole lines of one input. Only the last chunk of a file may end without a break. */
export interface Chunk {
  readonly path: string;
  /** Where `bytes` start in the file. */
  readonly offset: number;
  readonly bytes: Buffer;
  /** The first bytes of the file, by which a checkpoint knows it. Absent for a pipe. */
  readonly head?: Buffer;
}

/** What every way of reading needs. */
export interface Reading {
  readonly component: string;
  readonly charset: Charset;
  /** A longer line is cut short past this size, for the reader to refuse. */
  readonly maxLineBytes: number;
  readonly logger: Logger;
  /** Aborts when no more input is wanted. */
  readonly signal: AbortSignal;
}
