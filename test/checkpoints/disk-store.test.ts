import { spawnSync } from 'node:child_process';
import { cpSync, readFileSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { lastValueFrom, toArray } from 'rxjs';
import { diskStore } from 'rxstorm/checkpoints';
import { expect, it } from 'vitest';
import { expectExactAfterKills, runCount, scratch } from './counting.ts';
import { stored } from './fixtures/stored.mjs';

async function withStore(folder, work) {
  const store = diskStore(folder);
  await store.open();
  try {
    return await work(store);
  } finally {
    await store.close();
  }
}

const load = (folder) => withStore(folder, async (store) => new Map(await store.load()));

it('gives back every kind of id and value', async () => {
  const folder = scratch();
  const records = new Map([
    ['plain', ['a', 1, [2.5]]],
    ['\ud83d', ['\ud83d', -0, NaN, undefined]],
    ['\ud83e', 2n ** 70n],
    ['é\0'.repeat(5000), new Map([[new Date(1), new Float64Array([1.5])]])],
    ['proto', JSON.parse('{"__proto__": 1}')],
  ]);
  await withStore(folder, async (store) => {
    await store.commit([...records, ['gone', 1]]);
    await store.commit([['gone', undefined]]);
  });
  expect(await load(folder)).toEqual(records);
});

it('resumes to exact counts after kill -9', async () => {
  await expectExactAfterKills(0, 2, 1);
});

it.each(['format-1', 'format-1-journal'])(
  'opens %s, with its state, position and unfinished tuple',
  async (fixture) => {
    const folder = scratch();
    cpSync(new URL(`fixtures/${fixture}`, import.meta.url), folder, { recursive: true });
    const run = stored({ stuck: false }).run({ store: diskStore(folder) });
    expect(await lastValueFrom(run.output('totals').pipe(toArray()))).toEqual([
      { sum: 5, days: new Set([1, 3]), bytes: new Uint8Array([2]) },
      { sum: 12, days: new Set([2, 4]), bytes: new Uint8Array([2]) },
    ]);
  },
);

it('refuses a second run on the folder, in this process or another', async () => {
  const folder = scratch();
  await withStore(folder, async () => {
    await expect(diskStore(folder).open()).rejects.toMatchObject({ code: 'STORE_LOCKED' });
    expect((await runCount('ignore', folder, 0)).stderr).toMatch(
      `STORE_LOCKED ${folder} is in use by process ${process.pid}`,
    );
  });
  expect((await load(folder)).size).toBe(0);
});

it.each([
  ['cut short', (file) => truncateSync(file, 12_288)],
  ['emptied', (file) => truncateSync(file, 0)],
  ['deleted', (file) => rmSync(file)],
  ['overwritten', (file) => writeFileSync(file, 'not a database'.repeat(1000))],
  [
    'altered',
    (file) =>
      writeFileSync(
        file,
        readFileSync(file, 'latin1').replaceAll('value 77', 'value 78'),
        'latin1',
      ),
  ],
])('reports a file that was %s as damaged', async (_, damage) => {
  const folder = scratch();
  await withStore(folder, (store) =>
    store.commit(Array.from({ length: 2000 }, (_, n) => [`id${n}`, `value ${n}`])),
  );
  damage(join(folder, 'checkpoint.mdb'));
  await expect(load(folder)).rejects.toMatchObject({
    code: 'STORE_DAMAGED',
    message: expect.stringContaining(folder),
  });
});

it('keeps the last checkpoint when the disk takes no more', async () => {
  const folder = scratch();
  const script = `
    const store = (await import('rxstorm/checkpoints')).diskStore(process.argv[1]);
    await store.open();
    await store.commit([['kept', 1]]);
    await store.commit([['kept', 2], ['large', 'x'.repeat(5e6)]]).catch((error) => console.log(error.code));
    await store.close();`;
  const limited = 'ulimit -f 2000; exec "$0" --input-type=module -e "$1" "$2"';
  const { stdout, status } = spawnSync('sh', ['-c', limited, process.execPath, script, folder], {
    encoding: 'utf8',
  });
  expect([stdout, status]).toEqual(['STORE_FAILED\n', 0]);
  expect(await load(folder)).toEqual(new Map([['kept', 1]]));
});
