// Structured cloning pays for each string and each object, and hardly at all for their length. So a
// batch of strings crosses as one string, and a batch of flat objects as one column for each field.
// Anything else crosses as it is.

export type PackedValues =
  | readonly unknown[]
  | { readonly text: string; readonly lengths: Int32Array }
  | {
      readonly fields: readonly string[];
      readonly columns: readonly PackedValues[];
      readonly count: number;
    };

/** Well below the longest string that an engine allows. */
const MAX_TEXT = 1 << 26;
const MIN_ROWS = 4;

export function pack(values: readonly unknown[]): PackedValues {
  return asText(values) ?? asColumns(values) ?? values;
}

export function unpack(packed: PackedValues): readonly unknown[] {
  if ('text' in packed) {
    const { text, lengths } = packed;
    const values: string[] = [];
    for (let i = 0, start = 0; i < lengths.length; i++)
      values.push(text.slice(start, (start += lengths[i]!)));
    return values;
  }
  if (!('fields' in packed)) return packed;
  const { fields, count } = packed;
  const columns = packed.columns.map(unpack);
  const template = Object.fromEntries(fields.map((field) => [field, undefined]));
  const rows: unknown[] = [];
  for (let i = 0; i < count; i++) {
    const row: Record<string, unknown> = { ...template };
    for (let field = 0; field < fields.length; field++) row[fields[field]!] = columns[field]![i];
    rows.push(row);
  }
  return rows;
}

function asText(values: readonly unknown[]): PackedValues | undefined {
  if (typeof values[0] !== 'string') return undefined;
  const lengths = new Int32Array(values.length);
  let total = 0;
  for (let i = 0; i < values.length; i++) {
    const value = values[i];
    if (typeof value !== 'string') return undefined;
    total += lengths[i] = value.length;
  }
  return total > MAX_TEXT ? undefined : { text: values.join(''), lengths };
}

function asColumns(values: readonly unknown[]): PackedValues | undefined {
  if (values.length < MIN_ROWS || !isRow(values[0])) return undefined;
  const fields = Object.keys(values[0]);
  const columns = fields.map((): unknown[] => []);
  for (const value of values) {
    if (!isRow(value)) return undefined;
    let field = 0;
    for (const name in value) {
      const cell = value[name];
      if (name !== fields[field] || (typeof cell === 'object' && cell !== null)) return undefined;
      columns[field++]!.push(cell);
    }
    if (field < fields.length) return undefined;
  }
  return {
    fields,
    columns: columns.map((column) => asText(column) ?? column),
    count: values.length,
  };
}

function isRow(value: unknown): value is Record<string, unknown> {
  return (
    typeof value === 'object' && value !== null && Object.getPrototypeOf(value) === Object.prototype
  );
}
