import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { lastValueFrom, toArray } from 'rxjs';
import { ack, replay, shuffleGrouping, spout } from 'rxstorm';
import { appendJsonLines, jsonLines } from 'rxstorm/files';
import { expect, test } from 'vitest';
import { file, folder, readAll } from './support.ts';

const write = (values, bolt, options = {}) =>
  lastValueFrom(spout(values, options.spout).pipe(replay(options.replay), bolt, ack(), toArray()));

test('a value is in the file when it is acked', async () => {
  const path = join(folder(), 'new', 'out.jsonl');
  const found = [];
  const onAck = (value) => found.push(readFileSync(path, 'utf8').includes(`"${value}"\n`));
  await write(['a', 'b', 'c'], appendJsonLines(path, { size: 2 }), { spout: { onAck } });
  expect(found).toEqual([true, true, true]);
});

test('several tasks append whole lines, after a last line that was left open', async () => {
  const path = file('-1');
  const values = Array.from({ length: 3000 }, (_, index) => index);
  await write(values, shuffleGrouping(4, appendJsonLines(path)));
  expect((await readAll(jsonLines(path))).sort((a, b) => a - b)).toEqual([-1, ...values]);
});

test('keeps what JSON.stringify would lose', async () => {
  const path = file('');
  const error = Object.assign(new Error('no'), { code: 'E' });
  const values = [2n ** 64n, new Map([['a', new Set([1])]]), new Map([[1, 2]]), { error }, {}];
  await write([...values, undefined], appendJsonLines(path));
  expect(readFileSync(path, 'utf8').split('\n')).toEqual([
    '18446744073709551616',
    '{"a":[1]}',
    '[[1,2]]',
    '{"error":{"name":"Error","code":"E","message":"no"}}',
    '{}',
    'null',
    '',
  ]);
});

test('a circular value is a dead letter, and its neighbours are written once', async () => {
  const path = file('');
  const circular = {};
  circular.self = circular;
  const dead = [];
  const deadLetter = ({ value }) => dead.push(value);
  await write([1, circular, 2], appendJsonLines(path), { replay: { retries: 0, deadLetter } });
  expect(dead).toEqual([circular]);
  expect(readFileSync(path, 'utf8')).toBe('1\n2\n');
});

test('a file that cannot be written ends the run, with no dead letters', async () => {
  const dead = [];
  const options = { replay: { deadLetter: (letter) => dead.push(letter) } };
  for (const path of process.platform === 'linux' ? [folder(), '/dev/full'] : [folder()]) {
    await expect(write([1], appendJsonLines(path), options)).rejects.toMatchObject({
      code: 'WRITE_FAILED',
      message: expect.stringContaining(path),
    });
  }
  expect(dead).toEqual([]);
});

test('keeps the message of an error, whichever field it was given first', async () => {
  const path = file('');
  const errors = [{ status: 404 }, { code: 'E', status: 404 }].map((fields) =>
    Object.assign(new Error('no'), fields),
  );
  await write([errors[0], [{ error: errors[1] }]], appendJsonLines(path));
  expect(readFileSync(path, 'utf8').split('\n')).toEqual([
    '{"name":"Error","message":"no"}',
    '[{"error":{"name":"Error","code":"E","message":"no"}}]',
    '',
  ]);
});
