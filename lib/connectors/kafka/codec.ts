import { FUNCTION, OBJECT, oneOf, type Rule } from '../../errors/check.ts';
import { show } from '../../errors/show.ts';
import { parseJson, toJson } from '../files/json.ts';

export type FormatName = 'json' | 'text' | 'bytes';
export type Decoding<T> = FormatName | ((bytes: Buffer) => T);
export type Encoding<T> = FormatName | ((value: T) => string | Uint8Array);

export const FORMAT: Rule = [
  '"json", "text", "bytes" or a function',
  (format) => FUNCTION[1](format) || oneOf('json', 'text', 'bytes')[1](format),
];

const exactText = new TextDecoder('utf-8', { fatal: true, ignoreBOM: true });
const jsonText = new TextDecoder('utf-8', { fatal: true });

const DECODERS: Record<FormatName, (bytes: Buffer) => unknown> = {
  json: (bytes) => parseJson(jsonText.decode(bytes)),
  text: (bytes) => exactText.decode(bytes),
  // A view would keep the whole of a broker's answer in memory.
  bytes: (bytes) => Buffer.from(bytes),
};

export function decoderOf(format: Decoding<unknown>): (bytes: Buffer) => unknown {
  return typeof format === 'function' ? format : DECODERS[format];
}

/** `what` names the value in the error for one that is neither text nor bytes. */
export function toBytes(what: string, data: unknown): Buffer {
  if (typeof data === 'string') return Buffer.from(data);
  if (data instanceof Uint8Array) return Buffer.from(data.buffer, data.byteOffset, data.length);
  throw new TypeError(`${what} must be a string or bytes, not ${show(data)}`);
}

export function encoderOf(format: Encoding<never>): (value: unknown) => Buffer {
  if (format === 'json') return (value) => Buffer.from(toJson(value));
  if (typeof format === 'string') return (value) => toBytes('the value', value);
  return (value) => toBytes('what encode returns', format(value as never));
}

export function toHeaders(headers: Readonly<Record<string, unknown>>): Map<Buffer, Buffer | null> {
  if (!OBJECT[1](headers)) throw new TypeError(`headers must be an object, not ${show(headers)}`);
  return new Map(
    Object.entries(headers)
      .filter(([, data]) => data !== undefined)
      .map(([name, data]) => [
        Buffer.from(name),
        data === null ? data : toBytes(`header "${name}"`, data),
      ]),
  );
}
