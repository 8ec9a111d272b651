export const DEFAULT_STREAM = 'default';
export const HEARTBEAT_STREAM = '__heartbeat';
export const TICK_STREAM = '__tick';
export const SYSTEM_COMPONENT = '__system';

/** The logger's method for each of the protocol's levels, 0 (trace) to 4 (error). */
export const LOG_LEVELS = ['debug', 'debug', 'info', 'warn', 'error'] as const;

type By<T> = Readonly<Record<string, T>>;

export interface WireGrouping {
  readonly type: string;
  readonly fields?: readonly string[];
}

/** The first message to a child. */
export interface Handshake {
  readonly pidDir: string;
  readonly conf: By<unknown>;
  readonly context: {
    readonly taskid: number;
    readonly componentid: string;
    readonly 'task->component': By<string>;
    readonly streams?: readonly string[];
    readonly 'stream->outputfields'?: By<readonly string[]>;
    readonly 'stream->target->grouping'?: By<By<WireGrouping>>;
    readonly 'source->stream->fields'?: By<By<readonly string[]>>;
    readonly 'source->stream->grouping'?: By<By<WireGrouping>>;
  };
}

/** A tuple, tick or heartbeat on its way to a bolt. */
export interface WireTuple {
  readonly id: string;
  readonly comp: string | null;
  readonly stream: string;
  readonly task: number;
  readonly tuple: readonly unknown[];
  /**
   * From rxstorm only, whose values need no declared fields: the field names of this tuple and of
   * those after it, or null if they have none.
   */
  readonly fields?: readonly string[] | null;
}

/** A command to a spout, which answers each with one `sync`. */
export interface SpoutCommand {
  readonly command: 'next' | 'ack' | 'fail' | 'activate' | 'deactivate';
  readonly id: unknown;
}
