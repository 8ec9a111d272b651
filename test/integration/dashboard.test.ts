import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { firstValueFrom, Subject } from 'rxjs';
import { execute, Topology } from 'rxstorm';
import { diskStore } from 'rxstorm/checkpoints';
import { attachDashboard } from 'rxstorm/dashboard';
import { runOnWorkers } from 'rxstorm/workers';
import { expect, onTestFinished, test } from 'vitest';
import { project, start } from '../cli/support.ts';
import { eventually, useChromium } from '../dashboard/browser.ts';
import { serve, TOKEN, wordCount } from '../dashboard/support.ts';

const open = useChromium();

/** The table's rows, each as its cells by their headings. */
const table = (page) =>
  page.evaluate(() => {
    const [head, ...rows] = Array.from(document.querySelectorAll('tr'), (row) =>
      Array.from(row.cells, (cell) => cell.textContent),
    );
    return rows.map((cells) => Object.fromEntries(cells.map((cell, index) => [head[index], cell])));
  });

test("shows a run's numbers by component, executor and task, and keeps the final ones", async () => {
  const { run, lines } = wordCount();
  const { url, close } = await serve(run);
  const { page, button, stat, texts } = await open();
  await page.goto(url);
  for (let count = 0; count < 1200; count++) lines.next('hot hot hot');
  lines.next('bad');
  await eventually(() => table(page)).toMatchObject([
    { Component: 'lines', Emitted: '1,201', Acked: '1,200', Failed: '1', Pending: '0' },
    { Component: 'split', Tasks: '2', Emitted: '3,601', Acked: '1,201' },
    { Component: 'count', Tasks: '4', Acked: '3,600', Failed: '2', Dead: '1', Keys: '1' },
  ]);
  expect([await stat('Retries'), await stat('Dead letters')]).toEqual(['1', '1']);
  expect(await texts('.edge-label span')).toEqual(['shuffle', 'fields(word)']);

  await button('Executors').click();
  await eventually(async () =>
    (await table(page)).map(({ Tasks, Worker }) => `${Tasks} ${Worker}`),
  ).toEqual(['1 caller', '2 worker 1', '3 worker 2', '4–5 worker 1', '6–7 worker 2']);
  await button('Tasks').click();
  await page.locator('[data-node=count]').press('Enter');
  await button('Acked').click();
  await eventually(async () => (await table(page)).map(({ Acked }) => Acked)).toEqual([
    '3,600',
    '0',
    '0',
    '0',
  ]);

  lines.complete();
  await run.done;
  await close();
  await eventually(() => texts('.status')).toEqual(['finished']);
  expect((await texts('[data-finding=skew]'))[0]).toMatch(
    /count.*100% of the tuples, 4\.0× an even share/,
  );
  expect(await texts('.alert')).toEqual([]);
});

test('names the bottleneck and the bolt that times out, and charts the rates', async () => {
  const topology = new Topology('t', { maxPending: 20, retries: 0, deadLetter() {} });
  const jobs = topology.spout(
    'jobs',
    Array.from({ length: 100_000 }, (_, job) => job),
  );
  topology.bolt(
    'slow',
    jobs.shuffleGrouping(),
    execute(() => new Promise((done) => setTimeout(done, 20))),
  );
  topology.bolt(
    'hangs',
    jobs.shuffleGrouping(),
    execute((job) => (job === 3 ? new Promise(() => {}) : [])),
    { timeout: 50 },
  );
  const { url } = await serve(topology.run({ metricsInterval: 250 }));
  const { page, stat, texts } = await open();
  await page.goto(url);
  await eventually(() => texts('[data-node=slow] .flag')).toEqual(['bottleneck']);
  expect(await texts('[data-node=hangs] .flag')).toEqual(['timeouts']);
  await eventually(() => stat('Open trees')).toBe('20');
  expect(await texts('[data-fate=dead] code')).toEqual(['3']);
  const rate = /^[1-5]?\d(\.\d+)?(\/s)?$/;
  await eventually(async () =>
    [
      await stat('Throughput'),
      (await texts('.chart .key b'))[0],
      (await texts('.edge-label b'))[0],
    ].filter((text) => rate.test(text) && Number.parseFloat(text) > 0),
  ).toHaveLength(3);
});

test('drives a run on worker threads, with checkpoints', async () => {
  const folder = mkdtempSync(join(tmpdir(), 'rxstorm-dashboard-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  const numbers = new Subject();
  const send = () => Array.from({ length: 100 }, (_, number) => numbers.next(number));
  const run = await runOnWorkers(new URL('../dashboard/fixtures/squares.mjs', import.meta.url), {
    inputs: { numbers },
    store: diskStore(folder),
    checkpointInterval: 200,
    metricsInterval: 100,
  });
  const { page, button, stat, texts } = await open();
  await page.goto((await serve(run)).url);
  await button('Deactivate').click();
  await eventually(() => texts('.status')).toEqual(['inactive']);
  send();
  await eventually(() => stat('Lag')).toBe('100');
  await button('Activate').click();
  await eventually(async () => (await table(page))[2]).toMatchObject({ Acked: '100', Keys: '6' });
  await eventually(() => stat('Checkpoints')).toMatch(/^[1-9]/);

  await button('Rebalance').click();
  await page.getByLabel('Workers').fill('2');
  await page.getByRole('spinbutton', { name: 'last-digit' }).fill('4');
  await page.keyboard.press('Enter');
  await eventually(() => texts('.worker-head small')).toEqual([
    '1 executor, 1 task',
    '3 executors, 3 tasks',
    '3 executors, 3 tasks',
  ]);
  send();
  await eventually(async () => (await table(page))[2]).toMatchObject({ Acked: '200', Keys: '6' });

  await button('Stop').click();
  await page.getByRole('dialog').getByRole('button', { name: 'Stop' }).click();
  await run.done;
  await eventually(() => texts('.status')).toEqual(['finished']);
});

test('a refused rebalance says why, and a lost server is noticed and found again', async () => {
  const { run } = wordCount();
  const { url, port, close } = await serve(run);
  const { page, button, texts } = await open();
  await page.goto(url);
  await button('Rebalance').click();
  await page.getByLabel('Workers').fill('999');
  await page.keyboard.press('Enter');
  await eventually(async () => (await texts('dialog .alert'))[0]).toMatch(/at most 256, not 999/);
  await page.keyboard.press('Escape');
  await close();
  await eventually(() => texts('.status')).toEqual(['disconnected']);
  await serve(wordCount('the next').run, { port });
  await eventually(() => texts('h1, .status')).toEqual(['the next', 'active']);
});

test('names, values and errors stay text', async () => {
  const markup = '<img/src=x/onerror=alert(1)><i/id=made>';
  const { run, lines } = wordCount(markup);
  const { page, texts } = await open();
  await page.goto((await serve(run)).url);
  lines.next(`bad${markup}`);
  await eventually(() => texts('[data-fate=dead] code')).toEqual([`{ word: "bad${markup}" }`]);
  expect((await texts('[data-fate=dead] p'))[0]).toContain(`no bad${markup}`);
  expect(await texts('h1')).toEqual([markup]);
  expect(await page.locator('img').count()).toBe(1);
});

test.each([
  { where: 'source', shown: /^The run failed: .*no <img\/src=x> today/ },
  { where: 'prepare', shown: /^The run failed: write: .*no <img\/src=x> today PREPARE_FAILED$/ },
])('a run that fails in its $where shows the cause, as text', async ({ where, shown }) => {
  const cause = new Error('no <img/src=x> today');
  const trouble = new Subject<never>();
  const topology = new Topology('doomed');
  const spout = topology.spout('rows', where === 'source' ? trouble : [1]);
  const prepare = () => (where === 'prepare' ? firstValueFrom(trouble) : undefined);
  topology.bolt(
    'write',
    spout.shuffleGrouping(),
    execute(() => []),
    { prepare },
  );
  const run = topology.run();
  const { url, close } = await attachDashboard(run);
  onTestFinished(close);
  const [early, late] = [await open(), await open()];
  await early.page.goto(url);
  await eventually(() => early.texts('h1')).toEqual(['doomed']);
  trouble.error(cause);
  await expect(run.done).rejects.toThrow(cause.message);
  await late.page.goto(url);
  for (const { page, texts } of [early, late]) {
    await eventually(() => texts('.status')).toEqual(['failed']);
    expect(await texts('.alert')).toEqual([expect.stringMatching(shown)]);
    expect(await page.locator('img').count()).toBe(1);
  }
});

test('a page of another origin can neither read nor drive it', async () => {
  const { run } = wordCount();
  const { url } = await serve(run);
  const other = createServer((_, response) => response.end('another site')).listen(0, '127.0.0.1');
  onTestFinished(() => void other.close());
  await once(other, 'listening');
  const { page } = await open();
  await page.goto(`http://127.0.0.1:${other.address().port}/`);
  const outcome = await page.evaluate(async (base) => {
    await fetch(`${base}api/kill`, { method: 'POST', mode: 'no-cors' }).catch(() => {});
    return fetch(`${base}api/metrics`).then(
      () => 'read',
      () => 'refused',
    );
  }, url);
  expect([outcome, run.status]).toEqual(['refused', 'active']);
});

test('a token is taken out of the address, or asked for', async () => {
  const { url } = await serve(wordCount().run, { token: TOKEN });
  const linked = await open();
  await linked.page.goto(url);
  await eventually(() => linked.texts('h1')).toEqual(['word-count']);
  expect(linked.page.url()).not.toContain('token');

  const { page, button, texts } = await open();
  await page.goto(linked.page.url());
  await page.getByLabel('token').fill(TOKEN);
  await button('Open').click();
  await button('Deactivate').click();
  await eventually(() => texts('.status')).toEqual(['inactive']);
});

test('rxstorm run --ui shows 30 components on a narrow screen', async () => {
  const root = project({
    't.mjs': `
      import { interval, take, concat, NEVER } from 'rxjs';
      import { execute, Topology } from 'rxstorm';
      const topology = new Topology('wide');
      const parts = [topology.spout('ticks', concat(interval(1).pipe(take(7)), NEVER))];
      for (let n = 1; n < 30; n++) {
        parts.push(topology.bolt('a-bolt-with-a-long-name-' + n, parts[(n - 1) >> 1].shuffleGrouping(), execute((x) => [x]), { tasks: 40 }));
      }
      export default topology;`,
  });
  const { until, seen, ended } = start(root, 'run', 't.mjs', '--ui');
  const { page, button, texts, overflows } = await open({ viewport: { width: 375, height: 700 } });
  await page.goto((await until(() => /http\S+/.exec(seen.stderr)))[0]);
  await eventually(async () => (await table(page)).map(({ Acked }) => Acked)).toEqual(
    Array(30).fill('7'),
  );
  await button('Zoom in').click();
  await button('Tasks').click();
  await button('Show more of 1,161').waitFor();
  expect(await overflows()).toBe(false);
  await button('Stop').click();
  await page.getByRole('dialog').getByRole('button', { name: 'Stop' }).click();
  expect((await ended).code).toBe(0);
  await eventually(() => texts('.status')).toEqual(['finished']);
});
