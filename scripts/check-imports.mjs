// Checks that imports point one way, and that what browsers load needs nothing of Node.
import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path/posix';
import { build } from 'esbuild';

/** The entries that browsers load, each with the packages that it may import. */
const BROWSER_ENTRIES = {
  'index.ts': ['rxjs', 'immer'],
  'lib/workers/browser.ts': ['rxjs', 'immer'],
};
const NODE_GLOBALS = ['process', 'Buffer', 'setImmediate', 'global', '__dirname'];

const sourcesIn = (folder) =>
  readdirSync(folder, { recursive: true })
    .filter((name) => /\.tsx?$/.test(name))
    .map((name) => join(folder, name.replaceAll('\\', '/')));

/** Imports of types count too, which is why this does not ask the bundler. */
function importsOf(file) {
  const imports = /^(?:import|export|\}).*\bfrom '(.+)';$|^import '(.+)';$|\bimport\('(.+?)'\)/gm;
  return [...readFileSync(file, 'utf8').matchAll(imports)]
    .map((match) => match[1] ?? match[2] ?? match[3])
    .filter((path) => path.startsWith('.'))
    .map((path) => join(dirname(file), path));
}

const folderOf = (file) => file.match(/^lib\/(connectors\/)?[^/]+/)?.[0];

function* wrongWayImports() {
  for (const file of [...sourcesIn('lib'), ...sourcesIn('operators')]) {
    const allowed = file.startsWith('lib/') ? /^lib\// : /^(lib|operators)\//;
    for (const target of importsOf(file)) {
      if (!allowed.test(target) && target !== 'package.json') yield `${file} imports ${target}`;
    }
  }
}

function* folderCycles() {
  const uses = new Map();
  for (const file of sourcesIn('lib')) {
    const from = folderOf(file);
    if (!uses.has(from)) uses.set(from, new Map());
    for (const target of importsOf(file)) {
      const to = folderOf(target);
      if (to && to !== from) uses.get(from).set(to, `${file} imports ${target}`);
    }
  }
  const cleared = new Set();
  function* visit(folder, trail) {
    const start = trail.findIndex((step) => step.folder === folder);
    if (start >= 0) {
      yield ["a cycle among lib's folders:", ...trail.slice(start).map((step) => step.why)].join(
        '\n    ',
      );
    } else if (!cleared.has(folder)) {
      for (const [to, why] of uses.get(folder) ?? []) yield* visit(to, [...trail, { folder, why }]);
      cleared.add(folder);
    }
  }
  for (const folder of uses.keys()) yield* visit(folder, []);
}

async function* nodeOnlyParts() {
  for (const [entry, packages] of Object.entries(BROWSER_ENTRIES)) {
    const { metafile, outputFiles } = await build({
      entryPoints: [entry],
      bundle: true,
      format: 'esm',
      packages: 'external',
      define: Object.fromEntries(NODE_GLOBALS.map((name) => [name, `NODE_ONLY_${name}`])),
      metafile: true,
      write: false,
    });
    for (const [file, { imports }] of Object.entries(metafile.inputs)) {
      for (const { path, external } of imports) {
        if (!external || path.startsWith('.') || packages.includes(path.split('/')[0])) continue;
        yield `${entry} is for browsers, but reaches ${path} through ${file}`;
      }
    }
    for (const name of new Set(outputFiles[0].text.match(/(?<=NODE_ONLY_)\w+/g))) {
      yield `${entry} is for browsers, but uses Node's global ${name}`;
    }
  }
}

const faults = [...wrongWayImports(), ...folderCycles()];
try {
  for await (const fault of nodeOnlyParts()) faults.push(fault);
} catch (error) {
  faults.push(error.message);
}
for (const fault of faults) console.error(`- ${fault}`);
if (faults.length > 0) process.exit(1);
console.log('Imports point one way, and the browser entries need nothing of Node.');
