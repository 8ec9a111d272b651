import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { readCommonFrame } from '../../lib/multilang/codec/common-frames.ts';
import { FrameReader } from '../../lib/multilang/codec/frame-reader.ts';
import { FrameWriter, toFrame } from '../../lib/multilang/codec/frame-writer.ts';
import { readJson } from '../../lib/multilang/codec/read-json.ts';
import { writeJson } from '../../lib/multilang/codec/write-json.ts';

const RUNS = { seed: 4, numRuns: 300 };

function read(input: string | Uint8Array, sizes = [Infinity], maxFrame?: number) {
  const bytes = Buffer.from(input);
  const messages: unknown[] = [];
  const reader = new FrameReader((message) => messages.push(message), maxFrame);
  for (let at = 0, turn = 0; at < bytes.length; turn++) {
    reader.push(bytes.subarray(at, (at += sizes[turn % sizes.length]!)));
  }
  return messages;
}

const text = fc.oneof(
  fc.string({ unit: 'binary' }),
  fc.constantFrom(
    '\nend\n',
    'end',
    '\r\nend\r\n',
    'שלום 😀',
    '\ud83d',
    '\u2028',
    ',12345678901234567',
  ),
);
const { value } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 3 },
    text,
    fc.double().filter((n) => Math.abs(n) !== Infinity),
    fc.integer(),
    fc.bigInt().filter((n) => !Number.isSafeInteger(Number(n))),
    fc.constantFrom(null, true, false),
    fc.array(tie('value'), { maxLength: 4 }),
    fc.dictionary(text, tie('value'), { maxKeys: 4, noNullPrototype: true }),
  ),
}));
const chunkSizes = fc.array(fc.integer({ min: 1, max: 40 }), { minLength: 1 });

describe('frames', () => {
  it('carry any values through any chunking, with either line ending', () => {
    fc.assert(
      fc.property(fc.array(value), chunkSizes, fc.boolean(), (values, sizes, crlf) => {
        const messages = values.map((each) => [each]);
        const wire = messages.map((each) => toFrame(writeJson(each))).join('');
        expect(read(crlf ? wire.replaceAll('\n', '\r\n') : wire, sizes)).toEqual(messages);
      }),
      RUNS,
    );
  });

  it('read random bytes the same in any chunking, and fail only with BAD_FRAME', () => {
    const pieces = [
      '\nend\n',
      '\n',
      'end',
      '\r',
      '{',
      '}',
      '[',
      ']',
      '"',
      "'",
      '\\',
      ',',
      ':',
      '1',
    ];
    const piece = fc.oneof(fc.uint8Array({ maxLength: 4 }), fc.constantFrom(...pieces));
    const outcome = (bytes: Uint8Array, sizes?: number[]) => {
      try {
        return read(bytes, sizes);
      } catch (error) {
        expect(error).toMatchObject({ code: 'BAD_FRAME' });
        return String(error);
      }
    };
    fc.assert(
      fc.property(fc.array(piece, { maxLength: 30 }), chunkSizes, (parts, sizes) => {
        const bytes = Buffer.concat([...parts, '\nend\n'].map((part) => Buffer.from(part)));
        expect(outcome(bytes, sizes)).toEqual(outcome(bytes));
      }),
      RUNS,
    );
  });

  it('read a large frame from small chunks', () => {
    const long = 'end\\n'.repeat(2 ** 20);
    expect(read(`["${long}"]\nend\n`, [64])).toEqual([['end\n'.repeat(2 ** 20)]]);
  });

  it('refuse a frame over the limit before it ends', () => {
    expect(read('"12345678"\nend\n', [1], 10)).toEqual(['12345678']);
    expect(() => read('x'.repeat(100), [7], 10)).toThrow(/over 10 characters without a line "end"/);
    expect(() => read('"123456789"\nend\n', [Infinity], 10)).toThrow(/over 10 characters/);
  });

  it.each([
    ['blank lines', '\n\n{\n"id":\n\n"1"}\n\nend\n\nend\n', { id: '1' }],
    ['a byte order mark', '\ufeff{"pid": 1}\r\nend\r\n', { pid: 1 }],
    ['trailing commas', '{"tuple": ["7",],\n}\nend\n', { tuple: ['7'] }],
    ['single quotes', `{'msg': 'it\\'s "so"'}\nend\n`, { msg: `it's "so"` }],
    ['a raw line break', '{"msg": "a\nending"}\nend\n', { msg: 'a\nending' }],
    [
      "R's unescaped log",
      '{"command": "log","msg": "a "b""}\nend\n',
      { command: 'log', msg: 'a "b"' },
    ],
    [
      "Java's numbers and escapes",
      '{"id":"5470057346245219256","t":[9223372036854775807,2.0,3.0E21,NaN,"\\/\\u20AC"]}\nend\n',
      { id: '5470057346245219256', t: [9223372036854775807n, 2, 3e21, NaN, '/€'] },
    ],
    ["Python's infinities", '[Infinity, -Infinity]\nend\n', [Infinity, -Infinity]],
    [
      'the edge of safe integers',
      '[9007199254740991,-9007199254740993]\nend\n',
      [2 ** 53 - 1, -(2n ** 53n) - 1n],
    ],
  ])('accept %s', (_, wire, message) => {
    expect(read(wire)).toEqual([message]);
    expect(read(wire, [1])).toEqual([message]);
  });

  it('refuse deep nesting and endless digits, and keep __proto__ as data', () => {
    expect(() => readJson('['.repeat(100_000))).toThrow(/nests more than/);
    expect(() => readJson(`[${'9'.repeat(100_000)}]`)).toThrow(/digits/);
    expect(Object.keys(readJson('{"__proto__": {"a": 1},}') as object)).toEqual(['__proto__']);
  });

  it('read the common frames as the general parser does', () => {
    const fields = fc
      .oneof(fc.tuple(text), fc.array(value, { maxLength: 3 }))
      .map((each) => writeJson(each));
    let taken = 0;
    fc.assert(
      fc.property(fields, fc.nat(), fc.constantFrom('', ' '), fc.nat(3), (tuple, id, gap, form) => {
        const parts = [`"anchors":${gap}["${id}"]`, `"tuple":${gap}${tuple}`];
        const ordered = [`"command":${gap}"emit"`, ...(form & 1 ? parts.toReversed() : parts)];
        if (form & 2) ordered.push(`"need_task_ids":${gap}false`);
        const frame = `\n{${ordered.join(`,${gap}`)}}`;
        const quick = readCommonFrame(frame);
        if (quick) taken++;
        expect(quick ?? readJson(frame)).toEqual(readJson(frame));
      }),
      RUNS,
    );
    expect(taken).toBeGreaterThan(100);
  });

  it('go out in one write per tick', async () => {
    const writes: string[] = [];
    const writer = new FrameWriter((chunk) => writes.push(chunk));
    writer.send([1]);
    writer.send([2]);
    await new Promise(setImmediate);
    expect(writes).toEqual(['[1]\nend\n[2]\nend\n']);
  });
});

describe('writeJson', () => {
  const circular: Record<string, unknown> = {};
  circular.left = circular.right = circular;

  it.each([
    ['a circular object', circular],
    ['a Map', new Map([[1, 2]])],
    ['a Buffer', Buffer.from('a')],
    ['a function', () => 1],
    ['Infinity', Infinity],
  ])('refuses %s', (_, bad) => {
    expect(() => writeJson([{ bad }])).toThrow(
      expect.objectContaining({ code: 'UNSENDABLE', permanent: true }),
    );
  });

  it('writes dates, instances and undefined as JSON.stringify does', () => {
    class Point {
      x = 1;
    }
    const mixed = [new Date(0), new Point(), undefined, { a: undefined, b: 1 }];
    expect(writeJson(mixed)).toBe(JSON.stringify(mixed));
  });
});
