import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { createRequire, isBuiltin } from 'node:module';
import { tmpdir } from 'node:os';
import { basename, dirname, extname, isAbsolute, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { isMainThread } from 'node:worker_threads';
import { build, stop, type Loader, type OnResolveResult, type Plugin } from 'esbuild';
import { isCommonJs, isTypeScript } from './project.ts';

const META = '__rxstormMeta';
const quote = JSON.stringify;
const imported = new Map<string, unknown>();

/**
 * Like `import`, it evaluates a file once. The code passes through a temporary file, since the
 * project may be read-only and Node applies no source map to a `data:` URL.
 */
export async function importCompiled(path: string): Promise<unknown> {
  if (imported.has(path)) return imported.get(path);
  const code = await compile(path);
  const folder = await mkdtemp(join(tmpdir(), 'rxstorm-'));
  try {
    const compiled = join(folder, `${basename(path)}.mjs`);
    await writeFile(compiled, code);
    process.setSourceMapsEnabled(true);
    imported.set(path, await import(/* @vite-ignore */ pathToFileURL(compiled).href));
    return imported.get(path);
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

/**
 * Joins a file and the project's files that it imports into one ES module with a source map.
 * Packages stay outside it, named by absolute URL, so it runs from any folder.
 */
export async function compile(path: string): Promise<string> {
  const folder = dirname(path);
  try {
    const { outputFiles } = await build({
      entryPoints: [path],
      absWorkingDir: folder,
      bundle: true,
      write: false,
      format: 'esm',
      platform: 'node',
      target: `node${process.versions.node}`,
      // Setting these drops the `module` condition and field, which Node does not know.
      conditions: [],
      mainFields: ['main'],
      sourcemap: 'inline',
      sourceRoot: `${pathToFileURL(folder).href}/`,
      sourcesContent: false,
      logLevel: 'silent',
      define: { 'import.meta': META, __dirname: `${META}.dirname`, __filename: `${META}.filename` },
      banner: {
        js: `const require = process.getBuiltinModule('module').createRequire(${quote(path)});`,
      },
      plugins: [ownLocations(), externalPackages(isCommonJs(path))],
    });
    return outputFiles[0]!.text;
  } finally {
    // On the main thread, the app may be using esbuild's child process too.
    if (!isMainThread) await stop();
  }
}

/** Gives each file its own `import.meta`. The import goes last, where it moves no line. */
function ownLocations(): Plugin {
  return {
    name: 'locations',
    setup(bundler): void {
      bundler.onLoad({ filter: /\.[cm]?[jt]sx?$/, namespace: 'file' }, async ({ path }) => {
        const source = await readFile(path, 'utf8');
        if (!/import\.meta|__dirname|__filename/.test(source)) return undefined;
        const loader = extname(path).replace(/^\.[cm]?/, '') as Loader;
        return { contents: `${source}\nimport ${META} from '${META}';`, loader };
      });
      bundler.onResolve({ filter: new RegExp(`^${META}$`) }, ({ importer }) => ({
        path: importer,
        namespace: META,
      }));
      bundler.onLoad({ filter: /./, namespace: META }, ({ path }) => ({
        contents: `
          import { createRequire, isBuiltin } from 'node:module';
          import { pathToFileURL } from 'node:url';
          const filename = ${quote(path)}, url = pathToFileURL(filename).href;
          const resolve = (name) =>
            isBuiltin(name) ? name.replace(/^(node:)?/, 'node:')
            : /^[./]|:/.test(name) ? new URL(name, url).href
            : pathToFileURL(createRequire(url).resolve(name)).href;
          export default { url, filename, dirname: ${quote(dirname(path))}, resolve };`,
      }));
    },
  };
}

/**
 * Leaves packages to Node. A CommonJS project gets them through `require`, as its own build would:
 * `import` cannot see the named exports of many CommonJS packages.
 */
function externalPackages(commonJs: boolean): Plugin {
  const REQUIRED = 'required';
  const external = (path: string, kind: string): OnResolveResult => ({
    path: kind === 'require-call' ? path : pathToFileURL(path).href,
    external: true,
  });
  return {
    name: 'packages',
    setup(bundler): void {
      bundler.onResolve({ filter: /^[^.]/ }, async (request) => {
        const { path: name, kind, importer, resolveDir, namespace } = request;
        if (namespace === REQUIRED) return external(name, kind);
        if (request.pluginData === REQUIRED || isAbsolute(name) || isBuiltin(name))
          return undefined;
        // The topology must be built by the copy of the library that runs it.
        if (/^rxstorm($|\/)/.test(name)) {
          return external(createRequire(import.meta.url).resolve(name), kind);
        }
        const find = async (as: typeof kind): Promise<string> =>
          (await bundler.resolve(name, { kind: as, importer, resolveDir, pluginData: REQUIRED }))
            .path;
        const required = commonJs && kind === 'import-statement' && (await find('require-call'));
        const path = required || (await find(kind));
        if (!isAbsolute(path) || isTypeScript(path) || path.endsWith('.json')) return undefined;
        return required ? { path, namespace: REQUIRED } : external(path, kind);
      });
      bundler.onLoad({ filter: /./, namespace: REQUIRED }, ({ path }) => ({
        contents: `module.exports = require(${quote(path)});`,
      }));
    },
  };
}
