import { keyValue, type Key } from '../../key/key.ts';
import type { TaskContext } from '../../tuple/task.ts';
import { toFrame } from '../codec/frame-writer.ts';
import { isRecord, writeJson } from '../codec/write-json.ts';
import { toFields, toNamedFields } from '../fields.ts';
import { HEARTBEAT_STREAM, SYSTEM_COMPONENT, TICK_STREAM } from '../protocol.ts';
import type { Sender } from './handshake.ts';
import type { Session } from './session.ts';

/** Tuples have ids from 1. Heartbeats all share one, and ticks have those below it. */
export const HEARTBEAT_ID = -1;

export const HEARTBEAT = toFrame(
  writeJson({ id: `${HEARTBEAT_ID}`, comp: null, stream: HEARTBEAT_STREAM, task: -1, tuple: [] }),
);

export function tickFrame(count: number, interval: number): string {
  const id = `${HEARTBEAT_ID - count}`;
  const tuple = [interval / 1000];
  return toFrame(writeJson({ id, comp: SYSTEM_COMPONENT, stream: TICK_STREAM, task: -1, tuple }));
}

/** Makes the frames of the values that go to one child. */
export class InputEncoder {
  private readonly session: Session;
  private readonly inputFields: readonly string[] | undefined;
  private readonly task: TaskContext;
  private readonly sources = new Map<Sender, string>();
  /** The field names that the child was last told. */
  private names: readonly string[] | null = null;

  constructor(session: Session, inputFields: readonly string[] | undefined, task: TaskContext) {
    this.task = task;
    this.session = session;
    this.inputFields = inputFields;
  }

  frame(id: number, value: unknown, key: Key, sender: Sender): string {
    const { inputFields, session } = this;
    const fields = inputFields ? toNamedFields(value, inputFields) : toFields(value);
    const tuple = session.announced && session.runsR ? forCran(fields) : fields;
    let json = `{"id":"${id}",${this.source(sender)},"tuple":${writeJson(tuple)}`;
    if (!session.own) return toFrame(`${json}}`);
    const names = inputFields ?? (isRecord(value) ? Object.keys(value) : null);
    if (!sameNames(names, this.names)) json += `,"fields":${writeJson(names)}`;
    if (typeof key !== 'symbol') json += `,"key":${writeJson(keyValue(key))}`;
    const frame = toFrame(`${json}}`);
    this.names = names;
    return frame;
  }

  /** A tuple does not record which task sent it, so the component's first stands for them all. */
  private source(sender: Sender): string {
    let json = this.sources.get(sender);
    if (json === undefined) {
      const task = this.task.taskIds?.[sender.from]?.[0] ?? 0;
      json = writeJson({ comp: sender.from, stream: sender.stream, task }).slice(1, -1);
      this.sources.set(sender, json);
    }
    return json;
  }
}

function sameNames(a: readonly string[] | null, b: readonly string[] | null): boolean {
  return a && b ? a.length === b.length && a.every((name, i) => name === b[i]) : a === b;
}

/**
 * CRAN's package stops unless its JSON parser gives it a list, and an array of one type gives a
 * vector. An object gives a list, which R indexes by position all the same.
 */
function forCran(fields: readonly unknown[]): unknown {
  const kinds = new Set(fields.flat().map((field) => (typeof field).replace('bigint', 'number')));
  if (kinds.size !== 1) return fields;
  return Object.fromEntries(fields.map((field, index) => [`V${index + 1}`, field ?? null]));
}
