export { DEFAULT_STREAM } from '../tuple/stream.ts';
export const HEARTBEAT_STREAM = '__heartbeat';
export const TICK_STREAM = '__tick';
export const SYSTEM_COMPONENT = '__system';

/**
 * True in the conf of rxstorm's own host. A child of ours then adds `rxstorm: true` to its pid, and
 * only between those two do messages have the parts that are marked "rxstorm only".
 */
export const OWN_HOST = 'rxstorm.host';
export const MESSAGE_TIMEOUT = 'topology.message.timeout.secs';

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
  /** rxstorm only: the field names of this tuple and those after it, or null if they have none. */
  readonly fields?: readonly string[] | null;
  /** rxstorm only: the key that the tuple was grouped by. */
  readonly key?: unknown;
}

/** A command to a spout, which answers each with one `sync`. */
export interface SpoutCommand {
  readonly command: 'next' | 'ack' | 'fail' | 'activate' | 'deactivate';
  readonly id: unknown;
  /** rxstorm only: the failed tuple has been dead-lettered, so it need not come again. */
  readonly final?: boolean;
}

/** What a child sends. Any part may be missing, or of another type than the protocol says. */
export type ChildMessage = {
  readonly [
    Part in
      | 'command'
      | 'pid'
      | 'rxstorm'
      | 'id'
      | 'tuple'
      | 'anchors'
      | 'stream'
      | 'task'
      | 'need_task_ids'
      | 'msg'
      | 'level'
      | 'name'
      | 'params'
  ]?: unknown;
};
