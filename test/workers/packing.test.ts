import fc from 'fast-check';
import { expect, it } from 'vitest';
import { pack, unpack } from '../../lib/workers/packing.ts';

const text = fc.string({ unit: fc.constantFrom('a', 'é', '\ud83d', '\ude00', '\0') });
const cell = fc.oneof(text, fc.double(), fc.bigInt(), fc.constantFrom(-0, null, undefined, true));
const row = (fields, value) =>
  fc
    .tuple(...fields.map(() => value))
    .map((cells) => Object.fromEntries(fields.map((field, at) => [field, cells[at]])));
const rows = fc
  .subarray(['a', 'b', '7', '__proto__'])
  .chain((fields) =>
    fc.array(
      fc.oneof(
        { arbitrary: row(fields, cell), weight: 20 },
        row(['b', 'a'], cell),
        row(fields, fc.array(cell)),
      ),
    ),
  );

it('gives back any batch as structured cloning would', () => {
  const property = fc.property(fc.oneof(rows, fc.array(text), fc.array(cell)), (values) => {
    const back = unpack(structuredClone(pack(values)));
    expect(back).toStrictEqual(values);
    expect(back.map((value) => Object.entries(value ?? {}))).toEqual(
      values.map((value) => Object.entries(value ?? {})),
    );
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});

it('sends like objects as columns', () => {
  const counts = ['a', 'bb', 'c', 'd'].map((word, count) => ({ word, count }));
  expect(pack(counts)).toMatchObject({ columns: [{ text: 'abbcd' }, [0, 1, 2, 3]] });
});
