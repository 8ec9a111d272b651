import { spawnSync } from 'node:child_process';
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { transformSync } from 'esbuild';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { tsc } from './tsc.ts';

const pages = [
  ...readdirSync('.').filter((name) => name === 'README.md'),
  ...readdirSync('docs').map((name) => `docs/${name}`),
]
  .filter((path) => path.endsWith('.md'))
  .map((path) => ({ path, text: readFileSync(path, 'utf8').replaceAll('\r\n', '\n') }));

/** Each is a whole module. Its comments that start with `// >` are the lines that it must print. */
const blocks = pages.flatMap(({ path, text }) =>
  Array.from(text.matchAll(/^( *)```(?:ts|typescript)\b(.*)\n([^]*?)^\1```$/gm), (match) => {
    const line = text.slice(0, match.index).split('\n').length;
    const code = match[3];
    return {
      name: `${path.replaceAll('/', '-')}-${line}`,
      // The padding makes tsc's line numbers those of the page.
      code: `${'\n'.repeat(line)}${code}export {};\n`,
      runs: !match[2].includes('no-run'),
      prints: Array.from(code.matchAll(/\/\/ > (.*)/g), ([, printed]) => printed),
    };
  }),
);

// Inside the package, so that 'rxstorm' and 'rxjs' resolve.
let folder: string;
beforeAll(() => {
  mkdirSync('.cache', { recursive: true });
  folder = resolve(mkdtempSync('.cache/docs-'));
});
afterAll(() => rmSync(folder, { recursive: true }));

test('every ts block type-checks', () => {
  for (const { name, code } of blocks) writeFileSync(join(folder, `${name}.ts`), code);
  const config = {
    extends: '../../tsconfig.json',
    compilerOptions: { noEmit: true },
    include: [],
    files: blocks.map(({ name }) => `${name}.ts`),
  };
  writeFileSync(join(folder, 'tsconfig.json'), JSON.stringify(config));
  expect(tsc(folder)).toEqual({ status: 0, output: '' });
});

test('every ts block that is not marked no-run finishes, and prints what it says', () => {
  const runnable = blocks.filter(({ runs }) => runs);
  const files = runnable.map(({ name, code }) => {
    const file = join(folder, `${name}.mjs`);
    writeFileSync(file, transformSync(code, { loader: 'ts', target: 'node20' }).code);
    return file;
  });
  const { status, stdout, stderr } = spawnSync(
    process.execPath,
    [resolve('test/run-modules.mjs'), ...files],
    {
      cwd: folder,
      encoding: 'utf8',
      timeout: 50_000,
    },
  );
  const outputs = stdout.split('\0').slice(1);
  expect(status, `${runnable[outputs.length - 1]?.name} failed or did not finish:\n${stderr}`).toBe(
    0,
  );
  expect(outputs).toHaveLength(runnable.length);
  runnable.forEach(({ name, prints }, index) => {
    if (prints.length > 0) expect.soft(outputs[index].trimEnd().split('\n'), name).toEqual(prints);
  });
});

test('every relative link leads to a file', () => {
  const broken = pages.flatMap(({ path, text }) =>
    Array.from(
      text.replace(/```[^]*?```|`.*?`/g, '').matchAll(/\]\(([^)#:]+)(?:#[^)]*)?\)/g),
      ([, target]) => target,
    )
      .filter((target) => !existsSync(join(dirname(path), target)))
      .map((target) => `${path}: ${target}`),
  );
  expect(broken).toEqual([]);
});

test('every error code of the operators is in docs/errors.md', () => {
  const sources = ['errors', 'key', 'tuple', 'bolt', 'spout', 'grouping', 'state'].flatMap((name) =>
    readdirSync(`lib/${name}`).map((file) => readFileSync(`lib/${name}/${file}`, 'utf8')),
  );
  const raised = sources.join('').matchAll(/new StormError\(\s*'(\w+)'/g);
  const listed = readFileSync('docs/errors.md', 'utf8').matchAll(/^\| `([A-Z_]+)`/gm);
  const codes = (matches) => new Set(Array.from(matches, ([, code]) => code));
  expect(codes(listed)).toEqual(codes(raised));
});
