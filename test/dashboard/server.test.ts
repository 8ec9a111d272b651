import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { connect } from 'node:net';
import { promisify } from 'node:util';
import { firstValueFrom, ReplaySubject, Subject } from 'rxjs';
import { execute, Topology } from 'rxstorm';
import { attachDashboard } from 'rxstorm/dashboard';
import { describe, expect, onTestFinished, test } from 'vitest';
import { MAX_PAGES } from '../../lib/dashboard/feed.ts';
import { PATIENT, serve, TOKEN, wordCount } from './support.ts';

const linesOf = (text) =>
  text
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));

describe('figures', () => {
  test('are served as JSON and as Prometheus text, also after the run has ended', async () => {
    const { run, lines } = wordCount();
    const { ask, metrics, url } = await serve(run);
    expect(url).toMatch(/^http:\/\/127\.0\.0\.1:\d+\/$/);
    lines.next('a b a');
    lines.next('a bad');
    lines.complete();
    await run.done;
    expect(await metrics()).toMatchObject({
      status: 'finished',
      components: [
        { component: 'lines', acked: 1, failed: 1 },
        { component: 'split', emitted: 5 },
        { component: 'count', acked: 4, retried: 1, deadLettered: 1 },
      ],
    });
    const { headers, body } = await ask('GET /metrics');
    expect(headers['content-type']).toBe('text/plain; version=0.0.4; charset=utf-8');
    expect(body).toContain(
      'rxstorm_acked_total{topology="word-count",component="lines",task="1"} 1\n',
    );
    expect((await ask('POST /api/activate')).status).toBe(409);
  });

  test('stream to a page until the final ones, even if the dashboard closes at once', async () => {
    const { run, lines } = wordCount();
    const { url, close } = await serve(run);
    const response = await fetch(`${url}api/live`);
    lines.next('a b');
    lines.complete();
    await run.done;
    await close();
    const updates = linesOf(await response.text());
    expect(updates[0].description).toEqual(run.description);
    expect(updates.at(-1).reading.metrics).toMatchObject({
      status: 'finished',
      components: [{ acked: 1 }, { acked: 1 }, { acked: 2 }],
    });
    await expect(fetch(url)).rejects.toThrow();
  });

  test('end with the error of a run that fails, even if the dashboard closes at once', async () => {
    const { run, lines } = wordCount();
    const { url, close } = await attachDashboard(run);
    const response = await fetch(`${url}api/live`);
    lines.error(new Error('the line went dead'));
    await expect(run.done).rejects.toThrow('the line went dead');
    await close();
    expect(linesOf(await response.text()).at(-1).reading).toMatchObject({
      metrics: { status: 'failed' },
      failure: { message: expect.stringContaining('the line went dead') },
    });
  });
});

describe('control', () => {
  test('deactivates, activates, rebalances and stops', async () => {
    const { run, lines } = wordCount();
    const { ask, metrics } = await serve(run);
    await expect.poll(() => run.status, PATIENT).toBe('active');
    expect((await ask('POST /api/deactivate')).body).toBe('{"status":"inactive"}');
    lines.next('a b');
    await expect
      .poll(async () => (await metrics()).components[0], PATIENT)
      .toMatchObject({ lag: 1, received: 0 });
    await ask('POST /api/activate');
    await expect.poll(async () => (await metrics()).components[2].acked, PATIENT).toBe(2);
    await ask('POST /api/rebalance', {}, '{"workers":3,"executors":{"count":4}}');
    expect((await metrics()).plan.workers.map(({ executors }) => executors.length)).toEqual([
      2, 2, 2,
    ]);
    await ask('POST /api/stop');
    await run.done;
    expect(run.status).toBe('finished');
  });

  test('kills a run that cannot drain', async () => {
    const topology = new Topology('hung');
    const { resolve, promise } = deferred();
    topology.bolt(
      'hang',
      topology.spout('one', [1]).shuffleGrouping(),
      execute(() => (resolve(), new Promise<never>(() => {}))),
    );
    const run = topology.run();
    const { ask } = await serve(run);
    await promise;
    expect((await ask('POST /api/stop')).body).toBe('{"status":"stopping"}');
    await ask('POST /api/kill');
    await run.done;
    expect(run.status).toBe('killed');
  });

  test.each([
    ['{"executors":{"count":5}}', 400, 'TOO_MANY_EXECUTORS'],
    ['{"executors":{"cuont":1}}', 400, 'UNKNOWN_COMPONENT'],
    ['{"threads":2}', 400, 'UNKNOWN_OPTION'],
    ['null', 400, 'INVALID_ARGUMENT'],
    ['workers=2', 400, 'INVALID_JSON'],
    ['', 400, 'INVALID_JSON'],
    [' '.repeat(2 ** 20 + 1), 413, 'BODY_TOO_LARGE'],
  ])('a bad rebalance (%#) is refused and changes nothing', async (body, status, code) => {
    const { run } = wordCount();
    const { plan } = run;
    const response = await (await serve(run)).ask('POST /api/rebalance', {}, body);
    expect([response.status, JSON.parse(response.body).code]).toEqual([status, code]);
    expect(run.plan).toEqual(plan);
  });

  test('a GET changes nothing', async () => {
    const { run } = wordCount();
    const { ask } = await serve(run);
    expect(await ask('GET /api/stop')).toMatchObject({ status: 405, headers: { allow: 'POST' } });
    expect((await ask('GET /constructor')).status).toBe(404);
    await expect.poll(() => run.status, PATIENT).toBe('active');
  });
});

describe('access', () => {
  test.each([
    { host: 'other.test' },
    { host: 'localhost.other.test:80' },
    { host: '127.0.0.1.other.test' },
    { origin: 'http://other.test' },
    { origin: 'http://127.0.0.1:1' },
    { origin: 'null' },
    { 'sec-fetch-site': 'cross-site' },
    { 'sec-fetch-site': 'same-site' },
  ])('%j can neither read nor drive', async (headers) => {
    const { run } = wordCount();
    const { ask } = await serve(run);
    for (const route of ['GET /metrics', 'GET /api/metrics', 'GET /api/live', 'POST /api/kill']) {
      expect((await ask(route, headers)).status).toBe(403);
    }
    await expect.poll(() => run.status, PATIENT).toBe('active');
  });

  test('a tunnel from another local port is let in, as is a link to the page', async () => {
    const { ask } = await serve(wordCount().run);
    for (const host of ['localhost:9', '[::1]:9']) {
      expect((await ask('GET /metrics', { host, origin: `http://${host}` })).status).toBe(200);
    }
    const page = await ask('GET /', { 'sec-fetch-site': 'cross-site' });
    expect(page.status).toBe(200);
    expect(page.headers['content-security-policy']).toMatch(
      /default-src 'self'.*frame-ancestors 'none'/,
    );
  });

  test('a token guards data and control, under any host name', async () => {
    const { ask, url } = await serve(wordCount().run, { token: TOKEN });
    expect(new URLSearchParams(new URL(url).hash.slice(1)).get('token')).toBe(TOKEN);
    for (const route of ['GET /metrics', 'GET /api/metrics', 'GET /api/live', 'POST /api/kill']) {
      expect((await ask(route)).status).toBe(401);
      expect((await ask(route, { authorization: `Bearer ${TOKEN}x` })).status).toBe(401);
    }
    const headers = { authorization: `Bearer ${TOKEN}`, host: 'jobs.test' };
    expect((await ask('GET /metrics', headers)).status).toBe(200);
    expect((await ask('GET /metrics', { ...headers, origin: 'http://other.test' })).status).toBe(
      403,
    );
  });

  test('bad options are refused by name, and a token is never quoted', async () => {
    const { run } = wordCount();
    const { port } = await serve(run);
    const refusal = (options, target = run) =>
      attachDashboard(target, options).catch((error) => error);
    expect(await refusal({ host: '0.0.0.0' })).toMatchObject({ code: 'TOKEN_REQUIRED' });
    expect(await refusal({ port })).toMatchObject({ code: 'PORT_IN_USE', value: port });
    expect(await refusal({ port: '8080' })).toMatchObject({ code: 'INVALID_ARGUMENT' });
    expect(await refusal({}, Promise.resolve(run))).toMatchObject({ code: 'INVALID_ARGUMENT' });
    const { code, message, value } = await refusal({ token: 'hunter2' });
    expect([code, message.includes('hunter2'), value]).toEqual([
      'INVALID_ARGUMENT',
      false,
      undefined,
    ]);
  });
});

describe('clients', () => {
  test('one that does not read misses updates, and still gets the last', async () => {
    const topology = new Topology('wide');
    topology.spout('never', () => new Subject(), { tasks: 500 });
    const run = topology.run();
    const sample = await firstValueFrom(run.metrics);
    const metrics = new ReplaySubject(1);
    metrics.next(sample);
    const { port } = await serve({ description: run.description, metrics, kill: () => run.kill() });
    const socket = connect(port, '127.0.0.1');
    socket.write('GET /api/live HTTP/1.0\r\nHost: localhost\r\n\r\n');
    await once(socket, 'readable');
    const sent = 1000;
    for (let count = 0; count < sent; count++) {
      metrics.next(sample);
      await new Promise(setImmediate);
    }
    metrics.next({ ...sample, status: 'finished' });
    metrics.complete();
    const body = Buffer.concat(await socket.toArray())
      .toString()
      .split('\r\n\r\n')[1];
    const updates = linesOf(body);
    // Only what fits in the system's socket buffers was ever written.
    expect(updates.length).toBeLessThan(sent / 4);
    expect(updates.at(-1).reading.metrics.status).toBe('finished');
  });

  test('pages are limited, and those that leave make room', async () => {
    const { port, ask } = await serve(wordCount().run);
    const socket = connect(port, '127.0.0.1');
    onTestFinished(() => void socket.destroy());
    socket.write('GET /api/live HTTP/1.1\r\nHost: localhost\r\n\r\n'.repeat(MAX_PAGES));
    const status = async () => (await ask('HEAD /api/live')).status;
    await expect.poll(status, PATIENT).toBe(503);
    socket.destroy();
    await expect.poll(status, PATIENT).toBe(200);
  });
});

describe('the built package', () => {
  const node = (...args) =>
    promisify(execFile)(process.execPath, ['test/dashboard/fixtures/app.mjs', ...args]);

  test('serves its page and licences, and lets the process end with the run', async () => {
    const { stdout } = await node();
    for (const part of [
      '<title>rxstorm',
      'preact ',
      'uplot ',
      '@dagrejs/dagre ',
      'Permission is hereby granted',
    ]) {
      expect(stdout).toContain(part);
    }
  });

  test("does not swallow a run's failure", async () => {
    await expect(node('fail')).rejects.toMatchObject({
      code: 1,
      stderr: expect.stringContaining('no disk'),
    });
  });
});

function deferred() {
  let resolve;
  const promise = new Promise((done) => (resolve = done));
  return { resolve, promise };
}
