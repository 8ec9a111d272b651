import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, test } from 'vitest';
import { IMPORTS, project, rxstorm } from '../cli/support.ts';

const emitting = (values) => `
  const topology = new Topology('test');
  topology.bolt('out', topology.spout('in', ${values}).shuffleGrouping(), execute((value) => [value]));`;

test('TypeScript in an ES module project keeps each file’s location, also in a worker', async () => {
  const root = project({
    'package.json': '{ "type": "module" }',
    'tsconfig.json': '{ "compilerOptions": { "paths": { "@/*": ["./src/*"] } } }',
    'src/deep/where.ts': 'export const where: string = import.meta.url;',
    'src/kind.ts': 'export enum Kind { First = 1 }',
    'src/t.ts': `${IMPORTS}
      import { of } from 'rxjs';
      import { where } from './deep/where.js';
      import { Kind } from '@/kind';
      export default async ({ name }: { name: string }) => {
        ${emitting('of([name, Kind.First, where, import.meta.dirname])')}
        return topology;
      };`,
  });
  const result = await rxstorm(root, 'run', 'src/t.ts', '--param', 'name=x', '--workers', '2');
  const where = pathToFileURL(join(root, 'src/deep/where.ts')).href;
  expect(result.values(), result.stderr).toEqual([['x', 1, where, join(root, 'src')]]);
});

test.each([
  ['t.ts', "import { late } from 'old';", 'export default topology;'],
  ['t.js', "import { late } from 'old';", 'export default topology;'],
  ['t.js', "const { late } = require('old');", 'module.exports = topology;'],
])('%s in a CommonJS project, with %s', async (name, imports, exports) => {
  const root = project({
    'package.json': '{ "type": "commonjs" }',
    'node_modules/old/index.js': 'Object.assign(module.exports, { late: 7 });',
    [name]: `${imports}
      const { execute, Topology } = require('rxstorm');
      ${emitting("[late, __dirname, require('node:path').sep.length]")}
      ${exports}`,
  });
  const result = await rxstorm(root, 'run', name, '--quiet');
  expect(result.stderr).toBe('');
  expect(result.values()).toEqual([7, root, 1]);
});

test('a stack trace points into the TypeScript source', async () => {
  const root = project({
    'helper.ts': 'interface A {}\n\nexport function boom(): never {\n  throw new Error("boom");\n}',
    't.mts': 'import { boom } from "./helper";\nboom();',
  });
  const { code, stderr } = await rxstorm(root, 'run', 't.mts');
  expect(stderr).toContain(`at boom (${join(root, 'helper.ts')}:4:9)`);
  expect(code).toBe(1);
});

test.each([
  ['t.ts', '\nconst = 1;', /t\.ts:2:6.*Expected identifier/],
  ['t.mjs', '\nconst = 1;', /t\.mjs:2/],
  ['t.mts', 'import { nope } from "rxstorm";\nnope();', /does not provide an export named 'nope'/],
  ['t.ts', 'import "absent";', /Could not resolve "absent"/],
])('a mistake in %s is shown briefly: %j', async (name, source, message) => {
  const { code, stderr } = await rxstorm(project({ [name]: source }), 'run', name);
  expect(stderr).toMatch(message);
  expect(code).toBe(1);
});
