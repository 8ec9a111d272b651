import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { firstValueFrom } from 'rxjs';
import { expect, test } from 'vitest';
import wordCount from '../../examples/word-count/topology.ts';
import { file } from '../connectors/files/support.ts';

test('counts random sentences on 5, 8 and 12 tasks', async () => {
  const run = wordCount().run();
  expect(run.description.components.map(({ tasks }) => tasks)).toEqual([5, 8, 12]);
  const first = await firstValueFrom(run.output('count'));
  await run.stop();
  expect(first).toEqual({ word: expect.stringMatching(/^[a-z]+$/), count: 1 });
});

test('the start script counts the words of files', async () => {
  const files = [file('the cat  and the\tdog\r\n'.repeat(10_000)), file('\uFEFFthe end')];
  const args = ['--import', 'tsx', 'examples/word-count/main.ts', ...files];
  const { stdout } = await promisify(execFile)(process.execPath, args);
  expect(stdout).toMatch(/^ +20,001 the\n +10,000 and\n/);
  expect(stdout).toContain('50,002 words, 5 distinct, in 10,001 lines');
});
