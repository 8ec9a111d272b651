import { realpathSync, statSync } from 'node:fs';
import { resolve } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { StormError } from '../errors/storm-error.ts';
import type { Topology } from '../topology/topology.ts';
import { topologyOf } from './exported.ts';
import { needsCompiling } from './project.ts';

/**
 * Imports a TypeScript or JavaScript file whose default export is a topology, or a function, which
 * may be async, that builds one from `params`. `params` is `{}` if left out.
 */
export async function loadTopology(file: string | URL, params: unknown = {}): Promise<Topology> {
  const path = topologyPath(file);
  return topologyOf(path, () => importFile(realpathSync(path)), params);
}

/** The absolute path of a topology's file, which must exist. */
export function topologyPath(file: string | URL): string {
  const path =
    file instanceof URL || file.startsWith('file:') ? fileURLToPath(file) : resolve(file);
  if (!statSync(path, { throwIfNoEntry: false })?.isFile()) {
    const message = `there is no file ${path}. Name a .ts, .mts, .js or .mjs file that exports a topology.`;
    throw new StormError('LOAD_FAILED', message, { value: path });
  }
  return path;
}

async function importFile(path: string): Promise<unknown> {
  if (needsCompiling(path)) return (await import('./compile.ts')).importCompiled(path);
  try {
    return await import(/* @vite-ignore */ pathToFileURL(path).href);
  } catch (error) {
    // Node does not tell where an ES module's syntax error is, but the compiler does.
    if (error instanceof SyntaxError) await (await import('./compile.ts')).compile(path);
    throw error;
  }
}
