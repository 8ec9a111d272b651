// Storm's jars, and the Java programs that are compiled against them.
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';

export const STORM_VERSION = process.env.STORM_VERSION ?? '2.8.3';

const CACHE = fileURLToPath(new URL('../../.cache/storm', import.meta.url));

function run(command, args) {
  try {
    execFileSync(command, args, { encoding: 'utf8', stdio: 'pipe' });
  } catch (cause) {
    const reason =
      cause.code === 'ENOENT'
        ? 'is not installed. A Storm cluster needs JDK 17 or later, and Maven or STORM_HOME.'
        : `failed:\n${cause.stdout}${cause.stderr}`;
    throw new Error(`${command} ${reason}`, { cause });
  }
}

/** Runs `make` on a new directory, which takes the name only once it is complete. */
function cached(name, make) {
  const directory = join(CACHE, name);
  if (!existsSync(directory)) {
    const draft = `${directory}.${process.pid}`;
    mkdirSync(draft, { recursive: true });
    try {
      make(draft);
      renameSync(draft, directory);
    } finally {
      rmSync(draft, { recursive: true, force: true });
    }
  }
  return directory;
}

function jarsOf(home) {
  const lib = resolve(home, 'lib');
  if (existsSync(lib) && readdirSync(lib).some((name) => name.startsWith('storm-server-')))
    return lib;
  throw new Error(
    `STORM_HOME must be an unpacked Storm 2.x release, but ${lib} has no storm-server jar. Unset it to get Storm from Maven.`,
  );
}

/** The directory of Storm's jars: that of STORM_HOME, or the release from Maven. */
export function stormJars() {
  if (process.env.STORM_HOME) return jarsOf(process.env.STORM_HOME);
  const pom = fileURLToPath(new URL('pom.xml', import.meta.url));
  return cached(STORM_VERSION, (directory) => {
    const settings = [`-Dstorm.version=${STORM_VERSION}`, `-DoutputDirectory=${directory}`];
    run('mvn', ['-q', '-B', '-f', pom, 'dependency:copy-dependencies', ...settings]);
  });
}

/** Compiles Java sources, given as URLs, and returns the path of their jar. */
export function compile(sources, manifest = '') {
  const hash = createHash('sha256').update(stormJars()).update(manifest);
  for (const source of sources) hash.update(readFileSync(source));
  const built = cached(hash.digest('hex').slice(0, 16), (directory) => {
    const [classes, header, jar] = ['classes', 'MANIFEST.MF', 'classes.jar'].map((name) =>
      join(directory, name),
    );
    const files = sources.map((source) => fileURLToPath(source));
    run('javac', ['-proc:none', '-cp', join(stormJars(), '*'), '-d', classes, ...files]);
    writeFileSync(header, manifest);
    run('jar', ['cfm', jar, header, '-C', classes, '.']);
  });
  return join(built, 'classes.jar');
}

/** The JVM flags that keep a Storm process's sockets on loopback, and the jar that they name. */
export function loopback() {
  const sources = ['Daemons.java', 'Loopback.java'].map((name) => new URL(name, import.meta.url));
  const jar = compile(sources, 'Premain-Class: Loopback\n');
  const flags = [
    '-Djava.net.preferIPv4Stack=true',
    '--add-opens=java.base/java.net=ALL-UNNAMED',
    `-javaagent:${jar}`,
  ];
  return { jar, flags };
}
