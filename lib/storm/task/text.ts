// Storm passes on only JSON, and reads it a character at a time. So all goes as base64url, which
// needs no escapes, and the commonest columns have shorter and quicker forms, told by a first letter.
import { decodeValue, encodeValue } from '../../checkpoints/codec.ts';
import { fromPortable, toPortable } from '../../runtime/portable.ts';
import type { Path } from './identity.ts';

const [GENERAL, COMPACT] = ['g', 'c'];
const SEPARATOR = '\x1f';
const LONE_SURROGATE = /\p{Surrogate}/u;

export function toText(value: unknown): string {
  return GENERAL + encodeValue(value).toString('base64url');
}

export function fromText(text: string): unknown {
  return decodeValue(bytesOf(text));
}

function bytesOf(text: string): Buffer {
  return Buffer.from(text.slice(1), 'base64url');
}

/** Throws if a value is not portable. */
export function encodeValues(values: readonly unknown[]): string {
  if (values.length > 0 && values.every(isJoinable)) {
    const joined = values.join(SEPARATOR);
    if (!LONE_SURROGATE.test(joined)) return COMPACT + Buffer.from(joined).toString('base64url');
  }
  return toText(values.map(toPortable));
}

export function decodeValues(text: string): unknown[] {
  if (text.startsWith(COMPACT)) return bytesOf(text).toString().split(SEPARATOR);
  return (fromText(text) as unknown[]).map(fromPortable);
}

function isJoinable(value: unknown): boolean {
  return typeof value === 'string' && !value.includes(SEPARATOR);
}

/** The compact form is the first number, and then 16 bits for each step and each path. */
export function encodeIds(seqs: readonly number[], paths: readonly Path[]): string {
  const bytes = Buffer.allocUnsafe(8 + 4 * seqs.length);
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  let before = seqs[0] ?? 0;
  view.setFloat64(0, before);
  for (let at = 0; at < seqs.length; at++) {
    const step = seqs[at]! - before;
    const path = paths[at]!;
    if (typeof path !== 'number' || path > 0xffff || Math.abs(step) > 0x7fff)
      return toText([seqs, paths]);
    view.setInt16(8 + 4 * at, step);
    view.setUint16(10 + 4 * at, path);
    before += step;
  }
  return COMPACT + bytes.toString('base64url');
}

export function decodeIds(text: string): [seqs: number[], paths: Path[]] {
  if (!text.startsWith(COMPACT)) return fromText(text) as [number[], Path[]];
  const bytes = bytesOf(text);
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  const seqs: number[] = [];
  const paths: Path[] = [];
  let seq = view.getFloat64(0);
  for (let at = 8; at < bytes.length; at += 4) {
    seqs.push((seq += view.getInt16(at)));
    paths.push(view.getUint16(at + 2));
  }
  return [seqs, paths];
}
