import { execFile, execFileSync } from 'node:child_process';
import { appendFileSync, existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { describe, expect, test } from 'vitest';
import { IMPORTS, project, rxstorm, start, topologyFile } from '../cli/support.ts';

const echo = (source, config?) =>
  topologyFile(
    `const input = topology.spout('input', ${source});
     topology.bolt('echo', input.globalGrouping(), execute((value) => [value]));`,
    config,
  );
const counting = (source, spoutOptions = '{}') =>
  topologyFile(`
    const input = topology.spout('input', ${source}, ${spoutOptions});
    const slow = topology.bolt('slow', input.shuffleGrouping(), execute(async (word) => {
      await null;
      return [word];
    }, { concurrency: 4 }), { executors: 2 });
    topology.bolt('count', slow.fieldsGrouping((word) => word), stateful({
      initial: 0, update: (count) => count + 1, emit: (count, word) => [word, count],
    }), { executors: 3 });`);
const dashboardOf = async ({ until, seen }) => (await until(() => /http\S+/.exec(seen.stderr)))[0];

describe.each(['1', '2'])('with --workers %s', (workers) => {
  const run = (root, ...args) => start(root, 'run', 't.mjs', '--workers', workers, ...args);

  test('reads stdin in any pieces, sees its arguments, and keeps logs off stdout', async () => {
    const root = project({ 't.mjs': `console.log('noise');${echo('lines(process.argv[2])')}` });
    const { child, ended, until, values } = run(root, '--', '-');
    const bytes = Buffer.from('\uFEFFone\r\nשתיים\r\nthree');
    child.stdin.write(bytes.subarray(0, 11));
    await until(() => values().length === 1);
    child.stdin.end(bytes.subarray(11));
    expect((await ended).code).toBe(0);
    expect(values()).toEqual(['one', 'שתיים', 'three']);
  });

  test('SIGTERM drains a run whose stdin stays open', async () => {
    const { child, ended, until, values } = run(project({ 't.mjs': echo("lines('-')") }));
    child.stdin.write('whole\nhalf');
    await until(() => values().length === 1);
    child.kill('SIGTERM');
    expect(await ended).toMatchObject({ code: 0, stderr: expect.stringContaining('test stopped') });
    expect(values()).toEqual(['whole']);
  });

  test('a full stdout holds the spout, and a closed one ends the run quietly', async () => {
    const endless = "(function* () { for (;;) yield 'x'.repeat(1000); })";
    const running = run(project({ 't.mjs': echo(endless) }), '--ui');
    running.child.stdout.pause();
    const url = new URL('/api/metrics', await dashboardOf(running));
    let metrics;
    await expect
      .poll(async () => (metrics = await (await fetch(url)).json()).uptime, { timeout: 50_000 })
      .toBeGreaterThan(2500);
    expect(metrics.components[0].received).toBeLessThan(3000);
    running.child.stdout.destroy();
    const { code, stderr } = await running.ended;
    expect([code, stderr.replace(/^Dashboard.*\n/, '')]).toEqual([0, '']);
  });

  test('--state resumes to exact counts after kill -9, and refuses another file', async () => {
    const words = Array.from({ length: 60_000 }, (_, index) => `word-${index % 100}\n`).join('');
    const root = project({ 'in.txt': words, 't.mjs': counting("lines('in.txt')", '{ tasks: 2 }') });
    const flags = ['--state', 'state', '--checkpoint-interval', '20'];
    const first = run(root, ...flags);
    await first.until(() => first.seen.stdout.length > 800_000);
    first.child.kill('SIGKILL');
    expect((await first.ended).code).toBe(null);
    const second = await run(root, ...flags).ended;
    expect(second.code, second.stderr).toBe(0);
    expect(second.values().length).toBeLessThan(60_000);
    const counts = new Map([...first.values(), ...second.values()]);
    expect([...counts.values()]).toEqual(Array(100).fill(600));

    writeFileSync(join(root, 'in.txt'), words.toUpperCase());
    const third = await run(root, ...flags).ended;
    expect(third).toMatchObject({ code: 1, stdout: '' });
    expect(third.stderr).toContain('INPUT_CHANGED');
  });
});

test('the topology’s own workers are threads, which append whole lines to one file', async () => {
  const root = project({
    't.mjs': `import { threadId } from 'node:worker_threads';${topologyFile(
      `const ids = topology.spout('ids', Array.from({ length: 5000 }, (_, id) => id), { executors: 2 });
       const rows = topology.bolt('rows', ids.shuffleGrouping(), execute((id) => [{ id, threadId, pad: 'x'.repeat(2000) }]), { executors: 2 });
       topology.bolt('save', rows.localOrShuffleGrouping(), appendJsonLines('out.jsonl'), { executors: 4 });`,
      '{ workers: 2 }',
    )}`,
  });
  expect((await rxstorm(root, 'run', 't.mjs')).code).toBe(0);
  const lines = readFileSync(join(root, 'out.jsonl'), 'utf8').split('\n').slice(0, -1);
  const rows = lines.map((line) => JSON.parse(line));
  expect(rows).toHaveLength(5000);
  expect(new Set(rows.map(({ id }) => id)).size).toBe(5000);
  expect(new Set(rows.map(({ threadId }) => threadId))).toEqual(new Set([1, 2]));
});

test('a followed log is counted once through a restart and a rotation', async () => {
  const root = project({
    'app.log': 'a\na\n',
    't.mjs': counting("lines('app.log', { follow: true })"),
  });
  const log = join(root, 'app.log');
  const first = start(root, 'run', 't.mjs', '--state', 'state');
  await first.until(() => first.values().length === 2);
  first.child.kill('SIGINT');
  expect((await first.ended).code).toBe(0);
  appendFileSync(log, 'a\n');
  renameSync(log, `${log}.1`);
  writeFileSync(log, 'a\n');
  const second = start(root, 'run', 't.mjs', '--state', 'state');
  await second.until(() => second.values().length >= 2);
  expect(second.values().map(([, count]) => count)).toEqual([3, 4]);
});

test('--state refuses stdin, which cannot rewind', async () => {
  const root = project({ 't.mjs': echo("lines('-')") });
  const { code, stderr } = await rxstorm(root, 'run', 't.mjs', '--state', 'state');
  expect([code, stderr]).toEqual([1, expect.stringContaining('CANNOT_REWIND')]);
});

test('reads a named pipe whose writer comes later', async () => {
  const root = project({ 't.mjs': echo("lines('fifo')") });
  execFileSync('mkfifo', [join(root, 'fifo')]);
  const { ended } = start(root, 'run', 't.mjs');
  await writeFile(join(root, 'fifo'), 'a\nb\n');
  expect((await ended).values()).toEqual(['a', 'b']);
});

test('--ui takes a token, and a port that is in use fails before anything is read', async () => {
  const root = project({
    't.mjs': echo("lines('-')"),
    'other.mjs': echo(
      "(function* () { yield process.getBuiltinModule('fs').writeFileSync('read', ''); })",
    ),
  });
  const token = 'a-token-of-enough-length';
  const running = start(root, 'run', 't.mjs', '--ui', '--ui-token', token);
  const api = new URL('/api/metrics', await dashboardOf(running));
  expect((await fetch(api)).status).toBe(401);
  const response = await fetch(api, { headers: { authorization: `Bearer ${token}` } });
  expect(await response.json()).toMatchObject({ name: 'test' });
  const { code, stderr } = await rxstorm(root, 'run', 'other.mjs', '--ui', api.port);
  expect([code, stderr]).toEqual([1, expect.stringContaining('PORT_IN_USE')]);
  expect(existsSync(join(root, 'read'))).toBe(false);
});

test('a value that is kept does not keep the text around it', async () => {
  const root = project({
    'in.txt': `${'x'.repeat(999)}\n`.repeat(50_000),
    'main.mjs': `${IMPORTS}
      import { ack, spout } from 'rxstorm';
      const kept = [];
      let count = 0;
      await spout(lines('in.txt')).pipe(ack()).forEach((line) => count++ % 50 || kept.push(line));
      gc();
      console.log(process.memoryUsage().heapUsed / 1e6, kept.length);`,
  });
  const args = ['--expose-gc', 'main.mjs'];
  const { stdout } = await promisify(execFile)(process.execPath, args, { cwd: root });
  const [megabytes, kept] = stdout.split(' ').map(Number);
  expect(kept).toBe(1000);
  expect(megabytes).toBeLessThan(25);
});
