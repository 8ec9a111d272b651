import {
  appendFileSync,
  copyFileSync,
  renameSync,
  rmSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { lines } from 'rxstorm/files';
import { expect, test, vi } from 'vitest';
import { file, numbered, open, text } from './support.ts';

const follow = (paths, position?, options = {}) =>
  open(lines(paths, { follow: true, ...options }), { position });

test('gives a line only once its break has been written', async () => {
  const path = file('one\ntw', 'app.log');
  const { take } = follow(path);
  expect(await take(1)).toEqual(['one']);
  appendFileSync(path, 'o\r\nthree\r');
  expect(await take(1)).toEqual(['two']);
  appendFileSync(path, '\nfour\n');
  expect(await take(2)).toEqual(['three', 'four']);
});

test('follows several logs at once, and tells when each is caught up', async () => {
  const [a, b] = [file(''), file('b1\n')];
  const { take, reader } = follow([a, b]);
  expect(await take(1)).toEqual(['b1']);
  await vi.waitUntil(() => [...reader.partitions().values()].every(Boolean), 30_000);
  appendFileSync(a, 'a1\na2\n');
  expect(await take(1)).toEqual(['a1']);
  expect(Object.fromEntries(reader.partitions())).toMatchObject({ [a]: false, [b]: true });
});

test('finishes a renamed log before its successor', async () => {
  const path = file('one\n', 'app.log');
  const { take } = follow(path);
  await take(1);
  renameSync(path, `${path}.1`);
  writeFileSync(path, '');
  appendFileSync(`${path}.1`, 'two\n');
  expect(await take(1)).toEqual(['two']);
  appendFileSync(`${path}.1`, 'three, left open');
  appendFileSync(path, 'four\n');
  expect(await take(2)).toEqual(['three, left open', 'four']);
});

test('finds what it had not yet read in the copy of a truncated log', async () => {
  const [old, fresh] = [numbered(30_000), numbered(30_000, 30_000)];
  const path = file(text(old), 'app.log');
  const { take, warnings } = follow(path);
  const first = await take(10);
  copyFileSync(path, `${path}.1`);
  writeFileSync(path, text(fresh));
  expect([...first, ...(await take(59_990))]).toEqual([...old, ...fresh]);
  expect(warnings).toEqual([]);
});

test('starts again in a log that was truncated with no copy, and says so', async () => {
  const path = file('one\n', 'app.log');
  const { take, warnings } = follow(path);
  await take(1);
  writeFileSync(path, 'a longer line\n');
  expect(await take(1)).toEqual(['a longer line']);
  expect(warnings).toEqual([expect.stringContaining('truncated')]);
});

test('resumes through the rotations that it missed', async () => {
  const path = file('one\ntwo\n', 'app.log');
  const { position } = await follow(path).session(1);
  renameSync(path, `${path}.2`);
  writeFileSync(`${path}.3`, 'older\n');
  writeFileSync(`${path}.1`, 'three\n');
  writeFileSync(`${path}.bak`, 'no part of the log\n');
  writeFileSync(path, 'four\n');
  for (const age of [1, 2, 3]) utimesSync(`${path}.${age}`, 1000 - age, 1000 - age);
  writeFileSync(`${path}.0.gz`, 'out of reach');
  const { take, warnings } = follow(path, position);
  expect(await take(3)).toEqual(['two', 'three', 'four']);
  expect(warnings).toEqual([expect.stringContaining('app.log.0.gz is compressed')]);
});

test('refuses to resume where the rest of the log is gone, unless gaps are allowed', async () => {
  const path = file('one\ntwo\n', 'app.log');
  const { position } = await follow(path).session(1);
  rmSync(path);
  writeFileSync(path, 'three\n');
  await expect(follow(path, position).take(1)).rejects.toMatchObject({ code: 'INPUT_CHANGED' });
  expect(await follow(path, position, { allowGaps: true }).take(1)).toEqual(['three']);
});

test('resumes through a rotation of a log that was still empty', async () => {
  const path = file('', 'app.log');
  writeFileSync(`${path}.2`, 'from before the first run\n');
  utimesSync(`${path}.2`, 1000, 1000);
  utimesSync(path, 1001, 1001);
  const { position } = await follow(path).session(0);
  appendFileSync(path, 'one\n');
  renameSync(path, `${path}.1`);
  writeFileSync(path, 'two\n');
  expect(await follow(path, position).take(2)).toEqual(['one', 'two']);
});
