import { realpathSync, statSync } from 'node:fs';
import { resolve } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { messageOf, show } from '../errors/show.ts';
import { isStormError, StormError } from '../errors/storm-error.ts';
import { isTopology, type Topology } from '../topology/topology.ts';
import { needsCompiling } from './project.ts';

/**
 * Imports a TypeScript or JavaScript file whose default export is a topology, or a function, which
 * may be async, that builds one from `params`. `params` is `{}` if left out.
 */
export async function loadTopology(file: string | URL, params: unknown = {}): Promise<Topology> {
  const path =
    file instanceof URL || file.startsWith('file:') ? fileURLToPath(file) : resolve(file);
  if (!statSync(path, { throwIfNoEntry: false })?.isFile()) {
    const message = `there is no file ${path}. Name a .ts, .mts, .js or .mjs file that exports a topology.`;
    throw new StormError('LOAD_FAILED', message, { value: path });
  }
  let exported: unknown;
  try {
    exported = defaultOf(await importFile(realpathSync(path)));
    if (typeof exported === 'function') exported = await exported(params);
  } catch (cause) {
    if (isStormError(cause)) throw cause;
    const message = `${path} could not be loaded: ${messageOf(cause)}`;
    throw new StormError('LOAD_FAILED', message, { value: path, cause });
  }
  if (isTopology(exported)) return exported;
  const message = `the default export of ${path} must be a Topology, or a function that returns one, but it gave ${show(exported)}. End the file with "export default topology".`;
  throw new StormError('NOT_A_TOPOLOGY', message, { value: path });
}

async function importFile(path: string): Promise<unknown> {
  if (!needsCompiling(path)) return import(/* @vite-ignore */ pathToFileURL(path).href);
  const { compile } = await import('./compile.ts');
  const code = `${await compile(path)}//# sourceURL=${pathToFileURL(path).href}?compiled\n`;
  process.setSourceMapsEnabled(true);
  const url = `data:text/javascript;base64,${Buffer.from(code).toString('base64')}`;
  return import(/* @vite-ignore */ url);
}

/** An ES module that was compiled to CommonJS has its default export one level further down. */
function defaultOf(module: unknown): unknown {
  const exported = (module as { default?: { default?: unknown } }).default;
  return exported?.default ?? exported;
}
