import { lastValueFrom, toArray } from 'rxjs';
import { runOnWorkers } from 'rxstorm/workers';
import { expect } from 'vitest';
import { text } from './fixtures/word-count.mjs';

export const fixture = (name) => new URL(`fixtures/${name}.mjs`, import.meta.url);
const logger = { debug() {}, info() {}, warn() {}, error() {} };
export const start = (name, params = {}, options = {}) =>
  runOnWorkers(fixture('cases'), { params: { name, ...params }, logger, ...options });
export const outputs = (run, component = 'out') =>
  lastValueFrom(run.output(component).pipe(toArray()));
export const shared = (length = 1) => new Int32Array(new SharedArrayBuffer(4 * length));
export const range = (length) => Array.from({ length }, (_, n) => n);
export const sorted = (values) => [...values].sort((a, b) => a - b);

/** Every count of every word, in order: so nothing was lost, doubled or overtaken. */
export function expectExactCounts(counts, lines) {
  const seen = new Map();
  for (const { word, count } of counts)
    seen.set(word, (seen.get(word) ?? 0) + (count === (seen.get(word) ?? 0) + 1 ? 1 : NaN));
  const expected = new Map();
  for (const word of text(lines).join(' ').split(' '))
    expected.set(word, (expected.get(word) ?? 0) + 1);
  expect(seen).toEqual(expected);
}
