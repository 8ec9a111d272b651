import { statSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { createRequire, isBuiltin } from 'node:module';
import { dirname, extname, join, relative, resolve, sep } from 'node:path';
import { build, type Loader, type Plugin } from 'esbuild';
import { messageOf } from '../../errors/show.ts';
import { StormError } from '../../errors/storm-error.ts';

const META = '__rxstormMeta';
const ASSET = /new URL\(\s*(['"`])([^'"`$]+)\1\s*,\s*import\.meta\.url\s*,?\s*\)/g;
const quote = JSON.stringify;
const own = createRequire(import.meta.url);

export interface Bundle {
  /** One ES module, to go beside the topology's file, whose default export takes the settings. */
  readonly code: string;
  /** The files that the code names by `new URL('…', import.meta.url)`. */
  readonly assets: readonly string[];
}

/** Joins a topology's file, all that it imports and the task runtime. */
export async function bundle(file: string, external: readonly string[]): Promise<Bundle> {
  const folder = dirname(file);
  const index = own.resolve('rxstorm/storm');
  const main = join(dirname(index), 'task', `main${extname(index)}`);
  const assets = new Set<string>();
  try {
    const { outputFiles } = await build({
      stdin: {
        contents: `import { main } from ${quote(main)}; export default (settings) => main(${quote(file)}, () => import(${quote(file)}), settings);`,
        resolveDir: folder,
      },
      absWorkingDir: folder,
      bundle: true,
      write: false,
      format: 'esm',
      platform: 'node',
      target: 'node20.19',
      // Setting these drops the `module` condition and field, which Node does not know.
      conditions: [],
      mainFields: ['main'],
      external: [...external],
      logLevel: 'silent',
      define: { 'import.meta': META, __dirname: `${META}.dirname`, __filename: `${META}.filename` },
      banner: {
        js: `const __rxstormBundle = import.meta.url, require = process.getBuiltinModule('module').createRequire(__rxstormBundle);`,
      },
      plugins: [ownLocations(folder, assets), packages()],
    });
    return { code: outputFiles[0]!.text, assets: [...assets] };
  } catch (cause) {
    const message = `${file} could not be bundled: ${messageOf(cause)}`;
    throw new StormError('BUNDLE_FAILED', message, { value: file, cause });
  }
}

/** Gives each module the `import.meta` of the place that it would have had on the supervisor. */
function ownLocations(folder: string, assets: Set<string>): Plugin {
  return {
    name: 'locations',
    setup(bundler): void {
      bundler.onLoad({ filter: /\.[cm]?[jt]sx?$/, namespace: 'file' }, async ({ path }) => {
        const source = new TextDecoder().decode(await readFile(path));
        if (!/import\.meta|__dirname|__filename/.test(source)) return undefined;
        for (const match of source.matchAll(ASSET)) {
          const asset = resolve(dirname(path), match[2]!);
          if (statSync(asset, { throwIfNoEntry: false })?.isFile()) assets.add(asset);
        }
        const place = relative(folder, path).split(sep).map(encodeURIComponent).join('/');
        const url = `new globalThis.URL(${quote(place)}, __rxstormBundle).href`;
        const meta = `((url, filename = process.getBuiltinModule('url').fileURLToPath(url)) => ({ url, filename, dirname: process.getBuiltinModule('path').dirname(filename) }))(${url})`;
        // After a shebang and "use strict", which must come first, and on no line of its own.
        const contents = source.replace(
          /^(#![^\n]*\n)?(\s*(['"])use strict\3;?)?/,
          (head) => `${head};var ${META} = ${meta};`,
        );
        return { contents, loader: extname(path).replace(/^\.[cm]?/, '') as Loader };
      });
    },
  };
}

function packages(): Plugin {
  return {
    name: 'packages',
    setup(bundler): void {
      // The topology must be built by the copy of the library that runs it.
      bundler.onResolve({ filter: /^rxstorm($|\/)/ }, ({ path }) => ({ path: own.resolve(path) }));
      // An optional peer or native addon that is left out fails only if the code comes to need it.
      bundler.onResolve({ filter: /^[^./]|\.node$/ }, async (request) => {
        const { path, kind, importer, resolveDir, pluginData } = request;
        if (pluginData === META || isBuiltin(path) || kind === 'import-statement') return undefined;
        const found = await bundler.resolve(path, { kind, importer, resolveDir, pluginData: META });
        return found.path === '' || found.path.endsWith('.node') ? { external: true } : undefined;
      });
    },
  };
}
