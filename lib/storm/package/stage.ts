import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, extname, isAbsolute, join, relative, resolve, sep } from 'node:path';
import { zipSync } from 'fflate';
import { StormError } from '../../errors/storm-error.ts';
import type { Settings, ShellCommand, TaskSettings } from '../manifest.ts';

/** What Storm runs for every task, in the jar's `resources` folder. */
export const LAUNCHER = 'rxstorm-task.mjs';

const SCRIPT = /^\.(py|rb|r|[cm]?[jt]s|pl|php|sh|lua|jl)$/i;
const MAX_BYTES = 2 ** 30;

/**
 * The jar's files, laid out in a temporary folder as they will be on a supervisor. They keep their
 * places relative to each other and to the working directory, so the same relative paths find them.
 */
export class Stage {
  private readonly root = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), 'rxstorm-submit-')));
  private readonly files = new Set<string>();
  private bytes = 0;
  private readonly cwd = this.placeOf(process.cwd());
  private bundle = '';

  /** Puts the bundle of the topology's `file` in place. */
  addBundle(file: string, code: string): void {
    this.bundle = this.placeOf(join(dirname(file), 'rxstorm-bundle.mjs'));
    this.write(this.bundle, code);
    // Storm unpacks no empty folders.
    this.write(join(this.cwd, '.rxstorm'), '');
  }

  /** Writes the script that runs the bundle with `settings`, and gives its path. */
  addLauncher(settings: Settings | TaskSettings): string {
    const url = (path: string): string => {
      const place = relative(this.root, path).split(sep).map(encodeURIComponent).join('/');
      return `new URL(${JSON.stringify(`./${place}`)}, import.meta.url)`;
    };
    const script = [
      `import { fileURLToPath } from 'node:url';`,
      `process.chdir(fileURLToPath(${url(this.cwd)}));`,
      `const { default: main } = await import(${url(this.bundle)});`,
      `await main(JSON.parse(${JSON.stringify(JSON.stringify(settings))}));`,
    ];
    const path = join(this.root, LAUNCHER);
    this.write(path, script.join('\n'));
    return path;
  }

  /** Adds a file, or a folder with all that is in it. */
  include(path: string, above: readonly string[] = []): void {
    const stats = fs.statSync(path, { throwIfNoEntry: false });
    if (!stats) {
      throw new StormError('BUNDLE_FAILED', `there is no ${path} to include.`, { value: path });
    }
    const place = this.placeOf(path);
    if (stats.isDirectory()) {
      const real = fs.realpathSync(path);
      if (above.includes(real)) return;
      for (const name of fs.readdirSync(path)) this.include(join(path, name), [...above, real]);
    } else if (stats.isFile() && !this.files.has(place)) {
      this.bytes += stats.size;
      if (this.bytes > MAX_BYTES) {
        const message = `with ${path}, the files to upload pass 1 GiB. Put data where the supervisors can read it, and name it by an absolute path.`;
        throw new StormError('BUNDLE_FAILED', message, { value: path });
      }
      this.write(place, fs.readFileSync(path));
    }
  }

  /**
   * Adds the files that a shell component's command line names. A script also brings those beside it
   * in the same language, which it may import. Absolute paths are the supervisor's own.
   */
  includeScripts({ command, args, cwd }: ShellCommand): void {
    for (const argument of [command, ...args]) {
      const script = this.originOf(resolve(cwd, argument));
      if (script === undefined || !isFile(script)) continue;
      this.include(script);
      const kind = extname(script);
      for (const name of SCRIPT.test(kind) ? fs.readdirSync(dirname(script)) : []) {
        const sibling = join(dirname(script), name);
        if (extname(name) === kind && isFile(sibling)) this.include(sibling);
      }
    }
  }

  zip(): Uint8Array {
    const entries = [...this.files].map((path) => [
      ['resources', ...relative(this.root, path).split(sep)].join('/'),
      fs.readFileSync(path),
    ]);
    return zipSync(Object.fromEntries(entries), { level: 3 });
  }

  /** Names the user's own files, and not their copies, in a message. */
  unstage(text: string): string {
    return text.replaceAll(join(this.root, 'files'), '');
  }

  remove(): void {
    fs.rmSync(this.root, { recursive: true, force: true });
  }

  private placeOf(path: string): string {
    return join(this.root, 'files', resolve(path).replace(/^([a-z]):/i, '$1'));
  }

  private originOf(place: string): string | undefined {
    const inside = relative(join(this.root, 'files'), place);
    if (inside.startsWith('..') || isAbsolute(inside)) return undefined;
    return sep === '/' ? `/${inside}` : inside.replace(/^[a-z]/i, '$&:');
  }

  private write(place: string, content: string | Uint8Array): void {
    fs.mkdirSync(dirname(place), { recursive: true });
    fs.writeFileSync(place, content);
    this.files.add(place);
  }
}

function isFile(path: string): boolean {
  return fs.existsSync(path) && fs.statSync(path).isFile();
}
