import { createHash } from 'node:crypto';
import { crc32 } from 'node:zlib';
import type { StoreRecord } from '../runtime/store.ts';
import { decodeValue, encodeValue } from './codec.ts';

// A record as an LMDB entry. The key is the id in UTF-8; the value is the encoded value, then a
// CRC-32 of both. An id that is too long for a key, or is not valid Unicode, is kept with the value,
// and the key is 0xFF and its SHA-256.

const HASHED = 0xff;
const LONGEST_ID = 500;
const CHECKSUM_BYTES = 4;

export function entryKey(id: string): Buffer {
  if (id.length <= LONGEST_ID && !/\p{Surrogate}/u.test(id)) return Buffer.from(id);
  return Buffer.concat([Buffer.of(HASHED), createHash('sha256').update(id, 'utf16le').digest()]);
}

export function entryValue(key: Buffer, [id, value]: StoreRecord): Buffer {
  const body = encodeValue(key[0] === HASHED ? [id, value] : value);
  const entry = Buffer.allocUnsafe(body.length + CHECKSUM_BYTES);
  entry.set(body);
  entry.writeUInt32LE(crc32(body, crc32(key)), body.length);
  return entry;
}

export function readEntry(key: Buffer, entry: Buffer): StoreRecord {
  const body = entry.subarray(0, -CHECKSUM_BYTES);
  if (body.length === 0 || entry.readUInt32LE(body.length) !== crc32(body, crc32(key))) {
    throw new Error('a record does not match its checksum');
  }
  const value = decodeValue(body);
  return key[0] === HASHED ? (value as StoreRecord) : [key.toString(), value];
}
