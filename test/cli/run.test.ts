import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { project, rxstorm, start, topologyFile } from './support.ts';

test('prints the last bolts’ outputs as JSON Lines, and everything else to stderr', async () => {
  const root = project({
    't.mjs': topologyFile(`
      console.log('loading');
      setInterval(() => {}, 1000);
      const args = topology.spout('args', process.argv.slice(2));
      const upper = topology.bolt('upper', args.shuffleGrouping(), execute((arg) => [arg.toUpperCase()]));
      topology.bolt('last', upper.shuffleGrouping(), execute((arg) => [{ arg, big: 2n ** 64n }]));`),
  });
  const { code, stdout, stderr } = await rxstorm(root, 'run', 't.mjs', '--', 'a', '--debug');
  expect(stdout).toBe(
    '{"component":"last","value":{"arg":"A","big":18446744073709551616}}\n' +
      '{"component":"last","value":{"arg":"--DEBUG","big":18446744073709551616}}\n',
  );
  expect(stderr).toMatch(/^loading\ntest finished after .*\n.*\nargs +2 +2 +0 +0 /);
  expect(code).toBe(0);
});

const FRAGILE = {
  'in.jsonl': '1\n{oops\n2\n3\n',
  't.mjs': topologyFile(
    `const numbers = topology.spout('numbers', jsonLines('in.jsonl'));
     topology.bolt('check', numbers.shuffleGrouping(), execute((n) => {
       if (n === 2) throw new Error('two');
       return [n];
     }));`,
    '{ retries: 1, backoff: 0 }',
  ),
};

test('a failed run exits with 1, naming the line and the flag', async () => {
  const { code, stderr } = await rxstorm(project(FRAGILE), 'run', 't.mjs');
  expect(stderr).toMatch(/rxstorm: numbers: .*line 2 of in.jsonl.*\n.*--dead-letters FILE/);
  expect(stderr).not.toMatch(/^\s+at /m);
  expect(code).toBe(1);
});

test('--dead-letters sets failures aside', async () => {
  const root = project(FRAGILE);
  const result = await rxstorm(root, 'run', 't.mjs', '--quiet', '--dead-letters', 'dead.jsonl');
  expect(result).toMatchObject({ code: 0, stderr: '2 dead letters went to dead.jsonl.\n' });
  expect(result.values()).toEqual([1, 3]);
  const letters = readFileSync(join(root, 'dead.jsonl'), 'utf8').trim().split('\n');
  expect(letters.map((line) => JSON.parse(line))).toMatchObject([
    { bolt: 'numbers', value: '{oops', error: { code: 'MALFORMED_LINE', line: 2 } },
    { bolt: 'check', value: 2, attempts: 2, error: { message: 'two' } },
  ]);
});

test('the first Ctrl-C drains, and the second kills', async () => {
  const root = project({
    't.mjs': topologyFile(`
      const input = topology.spout('input', lines('-'));
      topology.bolt('slow', input.shuffleGrouping(), execute(async (line) => {
        console.log('working');
        await new Promise((resolve) => line === 'ends' && process.once('SIGINT', resolve));
        return [line];
      }), { timeout: Infinity, cleanup: () => console.log('cleaned up') });`),
  });
  const { child, seen, until, ended, values } = start(root, 'run', 't.mjs');
  child.stdin.write('ends\nhangs\n');
  await until(() => seen.stderr.includes('working'));
  child.kill('SIGINT');
  await until(() => values().length === 1);
  await until(() => seen.stderr.includes('cleaned up') || !child.kill('SIGINT'));
  expect(await ended).toMatchObject({ code: 130, stderr: expect.stringContaining('test killed') });
  expect(values()).toEqual(['ends']);
});

test('a wrong command line is refused with its cause', async () => {
  const root = project({ 'empty.mjs': '' });
  const cases = [
    ['run missing.ts', 'there is no file'],
    ['run empty.mjs', 'export default topology'],
    ['run empty.mjs --workers two', 'Give a positive integer'],
  ];
  for (const [args, message] of cases) {
    const expected = { code: 1, stdout: '', stderr: expect.stringContaining(message) };
    expect(await rxstorm(root, ...args.split(' '))).toMatchObject(expected);
  }
});
