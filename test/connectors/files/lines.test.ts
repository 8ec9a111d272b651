import { appendFileSync, copyFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import fc from 'fast-check';
import { jsonLines, lines } from 'rxstorm/files';
import { describe, expect, test } from 'vitest';
import { file, folder, numbered, open, readAll, text } from './support.ts';

const BLOCK = 65_536;
const ENCODERS = {
  'utf-8': (content) => Buffer.from(content),
  'utf-16le': (content) => Buffer.from(content, 'utf16le'),
  'utf-16be': (content) => Buffer.from(content, 'utf16le').swap16(),
};

describe('lines', () => {
  test.each([
    ['LF', 'a b\n\nשלום 🌩\n'],
    ['CRLF', 'a b\r\n\r\nשלום 🌩\r\n'],
    ['CR', 'a b\r\rשלום 🌩\r'],
    ['a BOM', '\uFEFFa b\n\nשלום 🌩\n'],
    ['no final break', 'a b\n\nשלום 🌩'],
  ])('reads a file with %s', async (_, content) => {
    expect(await readAll(lines(file(content)))).toEqual(['a b', '', 'שלום 🌩']);
  });

  test('reads paths and URLs in order, and nothing from an empty file', async () => {
    const paths = [file('a'), file(''), file('\uFEFF'), pathToFileURL(file('\uFEFFb\n'))];
    expect(await readAll(lines(paths))).toEqual(['a', 'b']);
  });

  test('tasks that stop and resume anywhere read each line once', async () => {
    const path = file('');
    const length = fc.oneof(
      fc.nat(4),
      fc.integer({ min: BLOCK / 2 - 6, max: BLOCK / 2 + 2 }),
      fc.integer({ min: BLOCK - 6, max: BLOCK + 2 }),
      fc.constant(3 * BLOCK),
    );
    const property = fc.asyncProperty(
      fc.array(length, { minLength: 1, maxLength: 8 }),
      fc.constantFrom('\n', '\r\n', '\r'),
      fc.constantFrom(...Object.keys(ENCODERS)),
      fc.boolean(),
      fc.integer({ min: 1, max: 3 }),
      fc.integer({ min: 1, max: 3 }),
      async (lengths, lineBreak, encoding, closed, taskCount, stride) => {
        // In UTF-16, U+0A0D has the bytes of both LF and CR.
        const expected = lengths.map((size, index) => `${index}\u0A0D${'x'.repeat(size)}`);
        writeFileSync(
          path,
          ENCODERS[encoding](expected.join(lineBreak) + (closed ? lineBreak : '')),
        );
        const seen = [];
        for (let taskIndex = 0; taskIndex < taskCount; taskIndex++) {
          for (let position, values; values?.length !== 0; seen.push(...values)) {
            const task = open(lines(path, { encoding }), { taskIndex, taskCount, position });
            ({ values, position } = await task.session(stride));
          }
        }
        const brief = (line) => `${line.slice(0, 3)} ${line.length}`;
        expect(seen.map(brief).sort()).toEqual(expected.map(brief));
      },
    );
    await fc.assert(property, { seed: 1, numRuns: 30 });
  });

  test.each([-2, -1, 0, 1])('a CRLF at %i from the end of a block is one break', async (shift) => {
    const path = file(`${'x'.repeat(BLOCK + shift)}\r\nnext\r\n`);
    const shares = [0, 1].map((taskIndex) => open(lines(path), { taskIndex, taskCount: 2 }).take());
    const lengths = (await Promise.all(shares)).flat().map((line) => line.length);
    expect(lengths).toEqual([BLOCK + shift, 4]);
  });

  test('tasks get even shares', async () => {
    const source = lines(file(text(numbered(60_000, 100_000))));
    for (const taskIndex of [0, 1, 2]) {
      const { length } = await open(source, { taskIndex, taskCount: 3 }).take();
      expect(Math.abs(length - 20_000)).toBeLessThan(BLOCK / 12);
    }
  });

  test('each file is a partition, which ends with its last line', async () => {
    const [a, b] = [file('1\n'), file('2\n3\n')];
    const { reader, take } = open(lines([a, b]));
    await take(2);
    expect(reader.partition).toBe(b);
    expect(Object.fromEntries(reader.partitions())).toEqual({ [a]: 'ended', [b]: false });
  });

  test('invalid bytes name the file, the line and the option', async () => {
    const path = file(Buffer.from('ok\ncaf\xe9 \x80\n', 'latin1'));
    await expect(readAll(lines(path), { deadLetter: () => {} })).rejects.toMatchObject({
      code: 'INVALID_ENCODING',
      message: expect.stringContaining(`line 2 of ${path} is not valid utf-8. Set the encoding`),
    });
    expect(await readAll(lines(path, { encoding: 'windows-1252' }))).toEqual(['ok', 'café €']);
    expect(await readAll(lines(path, { replaceInvalid: true }))).toEqual(['ok', 'caf� �']);
  });

  test('a line over the limit is refused, and one at the limit is not', async () => {
    const path = file('12345\r\n123456\n');
    await expect(readAll(lines(path, { maxLineBytes: 5 }))).rejects.toMatchObject({
      code: 'LINE_TOO_LONG',
      message: expect.stringMatching(/line 2 of .*maxLineBytes/),
    });
    expect(await readAll(lines(path, { maxLineBytes: 6 }))).toHaveLength(2);
    await expect(readAll(lines('/dev/zero', { maxLineBytes: 100_000 }))).rejects.toMatchObject({
      code: 'LINE_TOO_LONG',
    });
  });

  test('a missing file or a folder is refused before any line is read', () => {
    const missing = join(folder(), 'missing.txt');
    expect(() => open(lines([file('a'), missing]))).toThrow(`there is no file ${missing}`);
    expect(() => open(lines(folder()))).toThrow('is a folder');
  });

  test('bad arguments are refused at the call', () => {
    expect(() => lines([])).toThrow('at least one path');
    expect(() => lines(undefined)).toThrow('a path or a file URL, not undefined');
    expect(() => lines(['-', '-'])).toThrow('at most once');
    expect(() => lines('a', { encoding: 'morse' })).toThrow('encoding must be');
    expect(() => lines('a', { tail: true })).toThrow('no option "tail"');
  });
});

describe('resuming', () => {
  const content = text(numbered(3000));
  const stopAt = async (paths, count) => (await open(lines(paths)).session(count)).position;

  test('goes on in a file that was moved and has grown, and in files added to the list', async () => {
    const path = file(content);
    const position = await stopAt(path);
    const moved = join(folder(), 'moved.txt');
    copyFileSync(path, moved);
    appendFileSync(moved, 'more\n');
    expect(await open(lines([moved, file('new')]), { position }).take()).toEqual(['more', 'new']);
  });

  test.each([
    ['replaced', content.replace('line 0', 'LINE 0')],
    ['edited before the position', content.replace('line 1999', 'LINE 1999')],
    ['cut short', content.slice(0, 10_000)],
  ])('refuses a file that was %s', async (_, changed) => {
    const path = file(content);
    const position = await stopAt(path, 2000);
    writeFileSync(path, changed);
    await expect(open(lines(path), { position }).take(1)).rejects.toMatchObject({
      code: 'INPUT_CHANGED',
      message: expect.stringContaining(path),
    });
  });

  test('refuses a last line that has grown, but not one that gained its break', async () => {
    const path = file('a\nb');
    const position = await stopAt(path);
    writeFileSync(path, 'a\nb\nc');
    expect(await open(lines(path), { position }).take()).toEqual(['c']);
    writeFileSync(path, 'a\nbc\n');
    await expect(open(lines(path), { position }).take()).rejects.toThrow('has grown since');
  });

  test('refuses fewer files or another number of tasks', async () => {
    const paths = [file('a\n'), file('b\n')];
    const position = await stopAt(paths);
    expect(() => open(lines(paths[0]), { position })).toThrow('2 files');
    expect(() => open(lines(paths), { position, taskCount: 2 })).toThrow('cannot divide');
  });

  test('a drained reader leaves the rest for the next run', async () => {
    const path = file(text(numbered(20_000)));
    const first = open(lines(path));
    await first.take(5);
    first.reader.drain();
    const { values, position } = await first.session();
    expect(values).toEqual([]);
    expect(await open(lines(path), { position }).take(1)).toEqual(['line 5']);
  });
});

describe('jsonLines', () => {
  test('skips blank lines, with CRLF and byte order marks', async () => {
    const path = file('\uFEFF{"a":1}\r\n\r\n  \t\r\nnull\r\n\uFEFF[2]');
    expect(await readAll(jsonLines(path))).toEqual([{ a: 1 }, null, [2]]);
  });

  test('never rounds an integer', async () => {
    const line =
      '[9223372036854775807,-9007199254740993,9007199254740991,"\\" 12345678901234567",0.12345678901234567]';
    expect(await readAll(jsonLines(file(line)))).toEqual([
      [2n ** 63n - 1n, -(2n ** 53n) - 1n, 2 ** 53 - 1, '" 12345678901234567', 0.12345678901234566],
    ]);
  });

  test('a malformed line is a dead letter with its number', async () => {
    const path = file('1\n\n{oops\n2\n');
    const letters = [];
    const values = await readAll(jsonLines(path), { deadLetter: (each) => letters.push(each) });
    expect(values).toEqual([1, 2]);
    expect(letters).toMatchObject([
      { value: '{oops', attempts: 1, error: { code: 'MALFORMED_LINE', path, line: 3 } },
    ]);
    await expect(readAll(jsonLines(path))).rejects.toThrow(/line 3 of .*deadLetter/);
  });

  test('line numbers are right in every task, and after a resume', async () => {
    const bad = [2, 9000, 9001, 17_000, 31_000, 40_000];
    const rows = Array.from({ length: 40_000 }, (_, at) =>
      bad.includes(at + 1) ? '?' : `[${at}]`,
    );
    const source = jsonLines(file(text(rows)));
    const seen = [];
    for (const taskIndex of [0, 1, 2]) {
      const { values, position } = await open(source, { taskIndex, taskCount: 3 }).session(2000);
      const rest = await open(source, { taskIndex, taskCount: 3, position }).take();
      seen.push(...[...values, ...rest].filter((value) => value instanceof Error));
    }
    expect(seen.map(({ line }) => line).sort((a, b) => a - b)).toEqual(bad);
  });

  test('parse replaces the parser, and its throw is a dead letter', async () => {
    const values = await open(jsonLines(file('7\nx\n'), { parse: BigInt })).take();
    expect(values).toMatchObject([7n, { code: 'MALFORMED_LINE', line: 2 }]);
  });
});
