import type { TaskContext } from '../../tuple/task.ts';
import { writeJson } from '../codec/write-json.ts';
import { DEFAULT_STREAM, MESSAGE_TIMEOUT, OWN_HOST, type Handshake } from '../protocol.ts';
import type { ShellComponent } from '../shell-component.ts';
import type { ShellOptions } from './options.ts';

/** A shell component as one task runs it. */
export interface Posting {
  readonly component: ShellComponent;
  readonly options: ShellOptions;
  readonly name: string;
  readonly task: TaskContext;
}

/** Where a tuple came from. */
export interface Sender {
  readonly from: string;
  readonly stream: string;
}

/** What a bolt learns from its tuples. */
export interface Intake {
  /** That of the first. */
  sender: Sender;
  timeout?: number;
}

/** The sender of every tuple in a pipe. */
export const PIPE: Sender = { from: 'input', stream: DEFAULT_STREAM };

export function outputStreams(component: ShellComponent): Map<string, readonly string[]> {
  return new Map([[DEFAULT_STREAM, component.outputFields], ...Object.entries(component.streams)]);
}

export function handshakeFor(
  { component, name, task }: Posting,
  { sender, timeout }: Intake,
  pidDir: string,
): Handshake {
  const { inputFields } = component;
  const streams = outputStreams(component);
  // A component's tasks have consecutive ids. In a pipe, no task has an id of its own.
  const taskid = task.component ? task.taskId : task.taskIndex + 1;
  const first = taskid - task.taskIndex;
  const peers = Array.from({ length: task.taskCount }, (_, index) => [first + index, name]);
  const others = Object.entries(task.taskIds ?? {}).flatMap(([id, ids]) => ids.map((n) => [n, id]));
  const seconds = timeout !== undefined && timeout < Infinity ? Math.ceil(timeout / 1000) : null;
  const config = Object.entries(task.config).filter(([, value]) => hasJsonForm(value));
  return {
    pidDir,
    conf: {
      'topology.name': 'rxstorm',
      [OWN_HOST]: true,
      [MESSAGE_TIMEOUT]: seconds,
      ...Object.fromEntries(config),
      ...component.conf,
    },
    context: {
      taskid,
      componentid: name,
      'task->component': Object.fromEntries([...peers, ...others]),
      streams: [...streams.keys()],
      'stream->outputfields': Object.fromEntries(streams),
      'stream->target->grouping': {},
      'source->stream->fields': inputFields
        ? { [sender.from]: { [sender.stream]: inputFields } }
        : {},
      'source->stream->grouping': {},
    },
  };
}

/** A topology's config also holds what only this process can use, such as `deadLetter`. */
function hasJsonForm(value: unknown): boolean {
  try {
    writeJson(value);
    return true;
  } catch {
    return false;
  }
}
