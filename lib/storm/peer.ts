import { StormError } from '../errors/storm-error.ts';

/** Waits for the import of an optional peer, and gives the install command if it is absent. */
export async function peer<T>(name: string, purpose: string, loading: Promise<T>): Promise<T> {
  try {
    return await loading;
  } catch (cause) {
    if ((cause as NodeJS.ErrnoException).code !== 'ERR_MODULE_NOT_FOUND') throw cause;
    const message = `${purpose} needs the package "${name}". Run: npm install ${name}`;
    throw new StormError('MISSING_PEER', message, { value: name, cause });
  }
}
