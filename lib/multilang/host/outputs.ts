import { toStream } from '../../tuple/stream.ts';
import { fieldsOf, fromFields, toFields } from '../fields.ts';
import { DEFAULT_STREAM, type ChildMessage } from '../protocol.ts';
import type { ShellComponent } from '../shell-component.ts';
import { outputStreams } from './handshake.ts';
import { isDirect } from './session.ts';

/** Returns the function that makes a value of an emit, or throws what is wrong with the emit. */
export function outputDecoder(component: ShellComponent): (emit: ChildMessage) => unknown {
  const streams = outputStreams(component);
  return (emit) => {
    const { tuple, stream, task } = emit;
    // R writes a vector of one element as that element, and one with names as an object.
    const fields = tuple === undefined ? [] : toFields(tuple);
    // An emit with a string for a task has echoed its input's task and stream.
    const named =
      Boolean(stream) &&
      stream !== DEFAULT_STREAM &&
      (typeof task !== 'string' || streams.has(stream as string));
    const value = fromFields(fields, named ? fieldsOf(streams, stream) : component.outputFields);
    if (isDirect(emit))
      return toStream(named ? (stream as string) : DEFAULT_STREAM, value, task as number);
    return named ? toStream(stream as string, value) : value;
  };
}
