import type { TProtocol } from 'thrift';

/** How one Thrift type is written and read. Thrift's own generator cannot key a map by a struct. */
export interface Shape<T> {
  /** Its type code on the wire. */
  readonly code: number;
  write(protocol: TProtocol, value: T): void;
  read(protocol: TProtocol): T;
}

export type ValueOf<S> = S extends Shape<infer T> ? T : never;

type Fields = Record<string, readonly [id: number, shape: Shape<unknown>]>;
type Values<F extends Fields> = { readonly [Name in keyof F]: ValueOf<F[Name][1]> };

const STOP = 0;

function scalar<T>(
  code: number,
  write: (protocol: TProtocol, value: T) => void,
  read: (protocol: TProtocol) => T,
): Shape<T> {
  return { code, write, read };
}

export const bool = scalar<boolean>(
  2,
  (p, v) => p.writeBool(v),
  (p) => p.readBool(),
);
export const i32 = scalar<number>(
  8,
  (p, v) => p.writeI32(v),
  (p) => p.readI32(),
);
export const i64 = scalar<number>(
  10,
  (p, v) => p.writeI64(v),
  (p) => p.readI64().toNumber(true),
);
export const string = scalar<string>(
  11,
  (p, v) => p.writeString(v),
  (p) => p.readString(),
);
export const binary = scalar<Buffer>(
  11,
  (p, v) => p.writeBinary(v),
  (p) => p.readBinary(),
);

export function list<T>(item: Shape<T>): Shape<readonly T[]> {
  return {
    code: 15,
    write(protocol, items): void {
      protocol.writeListBegin(item.code, items.length);
      for (const value of items) item.write(protocol, value);
    },
    read: (protocol) =>
      Array.from({ length: protocol.readListBegin().size }, () => item.read(protocol)),
  };
}

/** A map, as its entries. */
export function map<K, V>(key: Shape<K>, value: Shape<V>): Shape<readonly (readonly [K, V])[]> {
  return {
    code: 13,
    write(protocol, entries): void {
      protocol.writeMapBegin(key.code, value.code, entries.length);
      for (const entry of entries) {
        key.write(protocol, entry[0]);
        value.write(protocol, entry[1]);
      }
    },
    read: (protocol) =>
      Array.from({ length: protocol.readMapBegin().size }, () => [
        key.read(protocol),
        value.read(protocol),
      ]),
  };
}

/** A struct or a union. Fields that are not described are skipped. */
export function struct<const Needed extends Fields, const Optional extends Fields = {}>(
  required: Needed,
  optional?: Optional,
): Shape<Values<Needed> & Partial<Values<NoInfer<Optional>>>> {
  const fields = Object.entries<Fields[string]>({ ...required, ...optional });
  return {
    code: 12,
    write(protocol, values: Record<string, unknown>): void {
      for (const [name, [id, shape]] of fields) {
        if (values[name] === undefined) continue;
        protocol.writeFieldBegin(name, shape.code, id);
        shape.write(protocol, values[name]);
      }
      protocol.writeFieldStop();
    },
    read(protocol): never {
      const values: Record<string, unknown> = {};
      for (;;) {
        const { fid, ftype } = protocol.readFieldBegin();
        const code: number = ftype;
        if (code === STOP) return values as never;
        const field = fields.find(([, [id, shape]]) => id === fid && shape.code === code);
        if (field) values[field[0]] = field[1][1].read(protocol);
        else protocol.skip(ftype);
      }
    },
  };
}
