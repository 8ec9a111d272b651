import { EVERY_KEY, NO_KEY, toKey, type Key } from '../../key/key.ts';
import type { Tick } from '../../tuple/tick.ts';
import { fromFields } from '../fields.ts';
import { SYSTEM_COMPONENT, TICK_STREAM, type Handshake, type WireTuple } from '../protocol.ts';

/** Makes values and keys of the tuples that a bolt is sent, in their order. */
export class TupleDecoder {
  private readonly context: Handshake['context'];
  /** The field names that rxstorm's host last gave. */
  private names: readonly string[] | null = null;
  private keyed: boolean;

  constructor({ context }: Handshake) {
    this.context = context;
    this.keyed = Object.values(context['source->stream->grouping'] ?? {})
      .flatMap((streams) => Object.values(streams))
      .some(({ fields }) => fields?.length);
  }

  /** An object keyed by the source's fields. Without field names: the one field, or all in an array. */
  value(tuple: WireTuple): unknown {
    const fields = tuple.tuple;
    if (isTickTuple(tuple)) {
      return { __tick: true, time: Date.now(), interval: Number(fields[0]) * 1000 } satisfies Tick;
    }
    if (tuple.fields !== undefined) this.names = tuple.fields;
    const names = this.names ?? this.declared(tuple);
    if (names) return fromFields(fields, names);
    return fields.length === 1 ? fields[0] : fields;
  }

  /** The key of the parent's fields grouping, if it has one. */
  key(tuple: WireTuple): Key {
    if (isTickTuple(tuple)) return this.keyed ? EVERY_KEY : NO_KEY;
    if (tuple.key !== undefined) {
      this.keyed = true;
      return toKey(tuple.key);
    }
    if (!this.keyed) return NO_KEY;
    const grouping = this.context['source->stream->grouping']?.[tuple.comp!]?.[tuple.stream];
    const names = this.declared(tuple);
    // Storm describes a global grouping as one by no fields.
    if (!grouping?.fields?.length || !names) return NO_KEY;
    const parts = grouping.fields.map((name) => tuple.tuple[names.indexOf(name)]);
    return toKey(parts.length === 1 ? parts[0] : parts);
  }

  private declared({ comp, stream }: WireTuple): readonly string[] | undefined {
    return this.context['source->stream->fields']?.[comp!]?.[stream];
  }
}

function isTickTuple({ comp, stream }: WireTuple): boolean {
  return stream === TICK_STREAM && comp === SYSTEM_COMPONENT;
}
