// node scripts/soak.mjs [MINUTES]: after `npm run build`, counts words on 2 workers with faults,
// checkpoints and an open dashboard. It fails unless the counts are exact and the memory is flat.
import assert from 'node:assert/strict';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { lastValueFrom } from 'rxjs';
import { diskStore } from 'rxstorm/checkpoints';
import { attachDashboard } from 'rxstorm/dashboard';
import { runOnWorkers } from 'rxstorm/workers';
import { lineAt } from './soak-topology.mjs';

const minutes = Number(process.argv[2] ?? 10);
const end = Date.now() + minutes * 60_000;
const folder = mkdtempSync(join(tmpdir(), 'rxstorm-soak-'));
const doom = new Int32Array(new SharedArrayBuffer(4));
const expected = new Map();
let lines = 0;

function* text() {
  for (; Date.now() < end; lines++) {
    const line = lineAt(lines);
    for (const word of line.split(' ')) expected.set(word, (expected.get(word) ?? 0) + 1);
    yield line;
  }
}

const counted = new Map();
const run = await runOnWorkers(new URL('soak-topology.mjs', import.meta.url), {
  params: { doom },
  inputs: { lines: text() },
  store: diskStore(folder),
  onOutput: ({ value }) => void counted.set(value.word, value.count),
});
const dashboard = await attachDashboard(run, { port: 0 });
const finished = run.done.then(() => true);

// Memory saws with the collector, so each tenth of the run is judged by its median.
const tenths = [];
for (let tenth = 0; tenth < 10; tenth++) {
  const samples = [];
  if (tenth % 3 === 1) Atomics.store(doom, 0, 1);
  while (Date.now() < end - (9 - tenth) * minutes * 6000) {
    for (const path of ['api/metrics', 'metrics']) {
      const response = await fetch(new URL(path, dashboard.url));
      assert.equal(response.status, 200);
      await response.text();
    }
    samples.push(process.memoryUsage.rss() / 2 ** 20);
    await Promise.race([finished, sleep(500)]);
  }
  tenths.push(samples.sort((a, b) => a - b)[samples.length >> 1]);
  console.log(`${lines} lines, ${tenths.at(-1).toFixed(0)} MB`);
}

await finished;
const { components, restarts, checkpoint } = await lastValueFrom(run.metrics);
await dashboard.close();
rmSync(folder, { recursive: true });
const retried = components.reduce((sum, each) => sum + each.retried, 0);
console.log(`${retried} retries, ${restarts} worker deaths, ${checkpoint.count} checkpoints`);
assert.deepEqual(counted, expected);
assert.ok(retried > 0 && restarts === 3, 'the faults did not all happen');
const [early, late] = [tenths.slice(1, 5), tenths.slice(6)].map((part) => Math.max(...part));
assert.ok(late < early * 1.2, `memory grew from ${early} to ${late} MB`);
console.log(`exact counts of ${expected.size} words, and flat memory`);
