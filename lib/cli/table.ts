/** Aligns the first `left` columns to the left and the others to the right. */
export function table(rows: readonly (readonly string[])[], left = 1): string[] {
  const widths = rows[0]!.map((_, at) =>
    rows.reduce((widest, row) => Math.max(widest, row[at]!.length), 0),
  );
  return rows.map((row) =>
    row
      .map((cell, at) => (at < left ? cell.padEnd(widths[at]!) : cell.padStart(widths[at]!)))
      .join('  ')
      .trimEnd(),
  );
}

/** `toLocaleString` would load locale data, which takes longer than a short run. */
export function number(value: number): string {
  return String(Math.round(value)).replace(/\B(?=(\d{3})+$)/g, ',');
}

export function plural(count: number, noun: string): string {
  return `${number(count)} ${noun}${count === 1 ? '' : 's'}`;
}

/** Keeps a name from moving the cursor or breaking its line. */
export function printable(name: string): string {
  return name.replace(/\p{Cc}/gu, '�');
}
