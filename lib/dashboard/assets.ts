import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

/** The page's files, by their paths on the server. */
export type Assets = Readonly<Record<string, { readonly type: string; readonly text: string }>>;

let bundled: Promise<Assets> | undefined;

/**
 * Bundles the page from its source. The build replaces this module by one that holds the result, so
 * the package reads no file for it, and an app's bundler can take it along.
 */
export function pageAssets(): Promise<Assets> {
  return (bundled ??= bundle());
}

async function bundle(): Promise<Assets> {
  const folder = fileURLToPath(new URL('.', import.meta.url));
  const read = (...path: string[]): Promise<string> => readFile(join(folder, ...path), 'utf8');
  const { outputFiles, metafile } = await build({
    absWorkingDir: folder,
    entryPoints: ['page/main.tsx', 'page/page.css'],
    outdir: 'out',
    bundle: true,
    minify: true,
    format: 'esm',
    target: 'es2022',
    legalComments: 'none',
    banner: { js: '/* Licences of the bundled libraries: licenses.txt */' },
    metafile: true,
    write: false,
  });
  const output = (end: string): string => outputFiles.find(({ path }) => path.endsWith(end))!.text;
  const packages = Object.keys(metafile.inputs).flatMap(
    (path) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? [],
  );
  const notices = [...new Set(packages)].sort().map(async (path) => {
    const { name, version } = JSON.parse(await read(path, 'package.json'));
    return `${name} ${version}\n\n${await read(path, 'LICENSE')}`;
  });
  return {
    '/': { type: 'text/html', text: await read('page/index.html') },
    '/icon.svg': { type: 'image/svg+xml', text: await read('view/icon.svg') },
    '/main.js': { type: 'text/javascript', text: output('.js') },
    '/page.css': { type: 'text/css', text: output('.css') },
    '/licenses.txt': { type: 'text/plain', text: (await Promise.all(notices)).join('\n\n') },
  };
}
