import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { unzipSync } from 'fflate';
import { of, scan } from 'rxjs';
import { execute, perTask, stateful, Topology, tumblingWindow, type TopologyConfig } from 'rxstorm';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { pack } from '../../lib/storm/submit.ts';
import { inspect } from '../../lib/storm/task/inspect.ts';

function project(files: Record<string, string>) {
  const root = realpathSync(mkdtempSync(join(tmpdir(), "rxstorm é #'")));
  onTestFinished(() => rmSync(root, { recursive: true }));
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(root, name)), { recursive: true });
    writeFileSync(join(root, name), text);
  }
  return root;
}

describe('the jar', () => {
  test('is made of a file that would report to a process manager, if it had one', async () => {
    const root = project({
      'topology.mjs': `
        import { execute, Topology } from 'rxstorm';
        process.send?.('ready');
        const topology = new Topology('managed');
        topology.bolt('bolt', topology.spout('spout', [1]).shuffleGrouping(), execute(() => []));
        export default topology;`,
    });
    expect((await pack(join(root, 'topology.mjs'), {})).manifest.name).toBe('managed');
  });

  test('holds the scripts and files that the code names, and no others', async () => {
    const root = project({
      'src/topology.ts': `\uFEFF#!/usr/bin/env node\r
        import { Topology } from 'rxstorm';\r
        import { shellBolt } from 'rxstorm/multilang';\r
        import { name } from '../lib/name.ts';\r
        export default ({ tasks }: { tasks: number }) => {
          const topology = new Topology(name, { workers: 3 });
          const split = shellBolt('python3', ['-u', 'split.py', 'config.json'], { cwd: import.meta.dirname + '/../py' });
          topology.bolt('split', topology.spout('spout', ['a']).shuffleGrouping(), split, { tasks });
          return topology;
        };`,
      'lib/name.ts': `import { readFileSync } from 'node:fs';
        export const name: string = readFileSync(new URL('./name.txt', import.meta.url), 'utf8');`,
      'lib/name.txt': 'packed',
      'py/split.py': '',
      'py/helper.py': '',
      'py/config.json': '{}',
      'py/private.json': '{}',
      'py/.env': 'SECRET=1',
      'data/deep/table.csv': '',
    });
    const { manifest, jar } = await pack(join(root, 'src/topology.ts'), {
      params: { tasks: 2 },
      include: [join(root, 'data')],
    });
    expect(manifest).toMatchObject({
      name: 'packed',
      workers: 3,
      components: [{ id: 'spout' }, { id: 'split', tasks: 2 }],
    });
    const prefix = `resources/files${root}/`;
    const names = Object.keys(unzipSync(jar)).filter((name) => name.startsWith(prefix));
    expect(names.map((name) => name.slice(prefix.length)).sort()).toEqual([
      'data/deep/table.csv',
      'lib/name.txt',
      'py/config.json',
      'py/helper.py',
      'py/split.py',
      'src/rxstorm-bundle.mjs',
    ]);
  });

  test.each([
    ['import "not-installed";', 'BUNDLE_FAILED', /not-installed/],
    [
      'require("fs").readFileSync(__dirname + "/left.json");',
      'LOAD_FAILED',
      /left\.json[^]*include/,
    ],
    ['process.exit(0);', 'LOAD_FAILED', /ended the process/],
  ])('is not made of %s', async (source, code, message) => {
    const root = project({ 'topology.js': source, 'left.json': '{}' });
    await expect(pack(join(root, 'topology.js'), {})).rejects.toMatchObject({
      code,
      message: expect.stringMatching(message),
    });
  });
});

describe('what cannot run on Storm is refused by name', () => {
  const count = stateful({ initial: 0, update: (n) => n + 1, emit: (n) => n });
  const window = tumblingWindow({
    size: 1,
    timestamp: Number,
    initial: 0,
    update: (n) => n,
    emit: (n) => n,
  });
  const pass = execute((n: number) => [n]);

  function graphOf(
    bolt: typeof pass,
    config: TopologyConfig = {},
    spout = {},
    source: Iterable<number> = [1],
  ) {
    const topology = new Topology('t', config);
    topology.bolt('bolt', topology.spout('spout', source, spout).shuffleGrouping(), bolt);
    return topology.graph();
  }

  test.each([
    ['VOLATILE_STATE', /^bolt: what stateful holds.*redis option/, graphOf(count), false],
    [
      'VOLATILE_STATE',
      /^bolt: what perTask holds.*Use stateful/,
      graphOf(perTask(scan((a, b) => a + b, 0))),
      true,
    ],
    [
      'NOT_ON_STORM',
      /^bolt: event time needs the redis/,
      graphOf(window, { volatile: true }),
      false,
    ],
    ['NOT_ON_STORM', /^spout: from: 'root'/, graphOf(pass, { from: 'root' }), true],
    ['NOT_ON_STORM', /^spout: onFail/, graphOf(pass, { deadLetter() {} }, { onFail() {} }), true],
    [
      'CANNOT_REWIND',
      /^spout: its source cannot rewind/,
      graphOf(count, {}, {}, of(1) as never),
      true,
    ],
  ])('%s %s', (code, message, graph, hasRedis) => {
    expect(() => inspect(graph, hasRedis)).toThrow(
      expect.objectContaining({ code, message: expect.stringMatching(message) }),
    );
  });

  test('an input spout', () => {
    const topology = new Topology('t');
    topology.input('clicks');
    expect(() => inspect(topology.graph(), true)).toThrow(/^clicks: an input spout/);
  });

  test('but not volatile state', () => {
    const { components } = inspect(graphOf(count, { volatile: true }), false);
    expect(components[1]).toMatchObject({ keeps: true, stores: false });
  });

  test('and prepare is left to the supervisors', () => {
    const topology = new Topology('t');
    const prepare = vi.fn(() => ({ bolt: pass }));
    const input = topology.spout('spout', [1]).shuffleGrouping();
    topology.bolt('bolt', input, (tuples, { resource }) => tuples.pipe(resource.bolt), { prepare });
    expect(inspect(topology.graph(), false).components[1]).toMatchObject({ keeps: true });
    expect(prepare).not.toHaveBeenCalled();
  });

  test("Storm's timeout outlasts every retry", () => {
    expect(inspect(graphOf(pass, { retries: 2, timeout: 1000, backoff: 100 }), false).timeout).toBe(
      33_300,
    );
    expect(inspect(graphOf(pass, { retries: Infinity }), false).timeout).toBe(3_600_000);
  });
});
