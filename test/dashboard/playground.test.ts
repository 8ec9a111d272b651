import { lastValueFrom, pipe } from 'rxjs';
import { execute, stateful, Topology } from 'rxstorm';
import { runInNewContext } from 'node:vm';
import { expect, test } from 'vitest';
import { codeOf } from '../../examples/browser/lab/code.ts';
import { LESSONS } from '../../examples/browser/lab/settings.ts';
import { miscounted } from '../../examples/browser/speed/race.ts';
import { MAX_SIZE, parseText, readText } from '../../examples/browser/text.ts';

test.each(LESSONS)('the code shown for $id runs', async ({ settings }) => {
  let calls = 0;
  const topology = runInNewContext(`${codeOf(settings)} topology`, {
    Topology,
    execute,
    stateful,
    pipe,
    text: ['a b', 'a'],
    read: (lines) => lines,
    sleep: async () => {},
    Math: { random: () => (calls++ === 0 ? 0 : 1) },
  });
  const { components, edges } = await lastValueFrom(topology.run().metrics);
  expect(edges[1].grouping).toBe(settings.grouping);
  expect(components[2]).toMatchObject({
    emitted: settings.from === 'root' ? 4 : 3,
    failed: settings.failures ? 1 : 0,
  });
});

test('a file gives the same words however it was saved', async () => {
  const saved = [
    "Café don't\nשלום a",
    "\uFEFFCAFE\u0301, don't!\r\n\r\n  שלום\ta\r\n",
    "café don't\rשלום a",
  ];
  for (const text of saved) {
    expect((await readText(new File([text], 'a.txt'))).lines).toEqual(["café don't", 'שלום a']);
  }
  expect(parseText('t', 'b a '.repeat(5) + 'a')).toMatchObject({
    words: 11,
    commonest: 'a',
    lines: { length: 2 },
  });
});

test.each([
  [Buffer.from('\uFEFFhello', 'utf16le'), 'a.txt is not UTF-8'],
  [Buffer.from('hello', 'utf16le'), 'a.txt is not UTF-8'],
  [Buffer.from('café', 'latin1'), 'a.txt is not UTF-8'],
  [' ... ', 'no words in a.txt'],
  [Buffer.alloc(MAX_SIZE + 1), '20 MB at most'],
])('a file that cannot be counted (%#) is refused with the cause', async (content, message) => {
  await expect(readText(new File([content], 'a.txt'))).rejects.toThrow(message);
});

test("the full-speed check finds each word's error", () => {
  const metrics = { tasks: [3, 2].map((received) => ({ component: 'lines', received })) };
  const check = (counts) => miscounted(new Map(Object.entries(counts)), ['a b', 'a'], metrics);
  expect([check({ a: 5, b: 3 }), check({ a: 4, b: 4 }), check({ a: 5, c: 1 })]).toEqual([0, 2, 4]);
});
