import { realpathSync } from 'node:fs';
import { join } from 'node:path';
import type { open } from 'lmdb';
import { StormError } from '../errors/storm-error.ts';

/**
 * Takes a folder for this run alone, and returns the function that frees it. The lock is a reader of
 * an empty database: the system frees it however the process ends, which a file with a pid cannot do.
 */
export function lockFolder(openDatabase: typeof open, folder: string): () => Promise<void> {
  const database = openDatabase({
    path: join(realpathSync(folder), 'owner.mdb'),
    noSubdir: true,
    noSync: true,
  });
  let holder: string | undefined;
  let reader: { done(): void } | undefined;
  // The write lock keeps two processes from both finding no reader.
  database.transactionSync(() => {
    database.readerCheck();
    holder = /^\s*(\d+) +[\da-f]+ +\d+$/m.exec(database.readerList())?.[1];
    if (holder === undefined) reader = database.useReadTransaction();
  });
  if (reader) {
    return () => {
      reader!.done();
      return database.close();
    };
  }
  void database.close();
  const message = `${folder} is in use by process ${holder}. Stop that run, or give this one a folder of its own.`;
  throw new StormError('STORE_LOCKED', message, { value: folder });
}
