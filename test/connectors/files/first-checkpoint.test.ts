import { renameSync, writeFileSync } from 'node:fs';
import { firstValueFrom, take, toArray } from 'rxjs';
import { execute, Topology } from 'rxstorm';
import { lines } from 'rxstorm/files';
import { expect, test } from 'vitest';
import { MemoryStore } from '../../checkpoints/memory-store.ts';
import { file } from './support.ts';

test('a log that rotates after a crash in the first interval is read from where the run began', async () => {
  const path = file('one\n', 'app.log');
  const topology = new Topology('t');
  const log = topology.spout('log', lines(path, { follow: true }));
  topology.bolt(
    'out',
    log.shuffleGrouping(),
    execute((line) => [line]),
  );
  const store = new MemoryStore();
  async function firstLines(count) {
    const run = topology.run({ store, checkpointInterval: 3_600_000 });
    const values = await firstValueFrom(run.output('out').pipe(take(count), toArray()));
    await run.kill();
    return values;
  }
  expect(await firstLines(1)).toEqual(['one']);
  renameSync(path, `${path}.1`);
  writeFileSync(path, 'two\nthree\n');
  expect(await firstLines(2)).toEqual(['one', 'two']);
});
