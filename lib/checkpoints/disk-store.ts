import { execFile } from 'node:child_process';
import { existsSync, mkdirSync, statSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join, resolve } from 'node:path';
import type { RootDatabase, RootDatabaseOptionsWithPath } from 'lmdb';
import { check, TEXT } from '../errors/check.ts';
import { messageOf } from '../errors/show.ts';
import { isStormError, StormError } from '../errors/storm-error.ts';
import type { Store, StoreRecord } from '../runtime/store.ts';
import { entryKey, entryValue, readEntry } from './entry.ts';
import { lockFolder } from './lock.ts';

const DATA = 'checkpoint.mdb';
/** Written after the first commit, so that data that has gone missing is not taken for a new store. */
const MARKER = 'README.txt';

/** Reads every page. LMDB maps its file into memory, so a damaged one can crash whoever reads it. */
const PROBE = `for (const _ of require(process.argv[1]).open(JSON.parse(process.argv[2])).getRange());`;

/**
 * Keeps a run's checkpoints in `folder`, which is made if need be. It needs the `lmdb` package.
 *
 * @example
 * topology.run({ store: diskStore('./state') })
 */
export function diskStore(folder: string): Store {
  check('diskStore', 'the folder', folder, TEXT);
  return new DiskStore(resolve(folder));
}

class DiskStore implements Store {
  private readonly folder: string;
  private readonly options: RootDatabaseOptionsWithPath & { path: string };
  private database: RootDatabase<Buffer, Buffer> | undefined;
  private unlock: (() => Promise<void>) | undefined;

  constructor(folder: string) {
    this.folder = folder;
    // Without overlapping, a commit resolves only once it is on the disk.
    this.options = {
      path: join(folder, DATA),
      noSubdir: true,
      encoding: 'binary',
      keyEncoding: 'binary',
      overlappingSync: false,
    };
  }

  async open(): Promise<void> {
    const { open } = await import('lmdb').catch((cause: unknown) => {
      throw new StormError(
        'MISSING_PEER',
        'checkpoints on disk need the lmdb package. Install it: npm install lmdb',
        { cause },
      );
    });
    let unlock;
    try {
      mkdirSync(this.folder, { recursive: true });
      unlock = lockFolder(open, this.folder);
      await this.probe();
      this.database = open(this.options);
      this.unlock = unlock;
    } catch (cause) {
      await unlock?.();
      throw isStormError(cause) ? cause : this.failure('could not be opened', cause);
    }
  }

  async load(): Promise<Iterable<StoreRecord>> {
    const database = this.database!;
    try {
      const records = Array.from(database.getRange(), ({ key, value }) => readEntry(key, value));
      const { entryCount } = database.getStats() as { entryCount: number };
      if (records.length !== entryCount)
        throw new Error(`${records.length} of its ${entryCount} records could be read`);
      if (entryCount === 0 && this.marked) throw new Error(`${DATA} is empty`);
      return records;
    } catch (cause) {
      throw this.damage(cause);
    }
  }

  async commit(changes: readonly StoreRecord[]): Promise<void> {
    const database = this.database!;
    // All that can throw comes first, since a batch commits whatever it has been given.
    const entries = changes.map((record) => {
      const key = entryKey(record[0]);
      return { key, value: record[1] === undefined ? undefined : entryValue(key, record) };
    });
    try {
      await database.batch(() => {
        for (const { key, value } of entries)
          void (value ? database.put(key, value) : database.remove(key));
      });
      if (!this.marked)
        writeFileSync(
          join(this.folder, MARKER),
          'The checkpoint of an rxstorm topology. Copy or delete this folder as a whole, while no run uses it.\n',
        );
    } catch (error) {
      const cause = await (error as { commitError?: Promise<never> }).commitError?.catch(
        (reason: unknown) => reason,
      );
      throw this.failure(
        'could not be written, as on a full disk. The last checkpoint is intact',
        cause ?? error,
      );
    }
  }

  async close(): Promise<void> {
    const { database, unlock } = this;
    this.database = this.unlock = undefined;
    await database?.close();
    await unlock?.();
  }

  private get marked(): boolean {
    return existsSync(join(this.folder, MARKER));
  }

  private async probe(): Promise<void> {
    if (!statSync(this.options.path, { throwIfNoEntry: false })?.size) {
      if (this.marked) throw this.damage(new Error(`${DATA} is missing or empty`));
      return;
    }
    const args = [
      '-e',
      PROBE,
      createRequire(import.meta.url).resolve('lmdb'),
      JSON.stringify({ ...this.options, readOnly: true }),
    ];
    await new Promise<void>((done, refuse) => {
      execFile(
        process.execPath,
        args,
        { env: { ...process.env, NODE_OPTIONS: '' } },
        (error, _, stderr) => {
          if (!error) return done();
          refuse(
            this.damage(
              new Error(
                /^\w*Error: (.*)/m.exec(stderr)?.[1] ??
                  `reading ${DATA} ended in ${error.signal ?? error.code}`,
              ),
            ),
          );
        },
      );
    });
  }

  private damage(cause: unknown): StormError {
    const message = `the checkpoint in ${this.folder} is damaged: ${messageOf(cause)}. Restore the folder from a backup, or delete it to start again.`;
    return new StormError('STORE_DAMAGED', message, { value: this.folder, cause });
  }

  private failure(what: string, cause: unknown): StormError {
    return new StormError(
      'STORE_FAILED',
      `the store in ${this.folder} ${what}: ${messageOf(cause)}`,
      { value: this.folder, cause },
    );
  }
}
