import { StormError } from '../errors/storm-error.ts';
import type { Store } from '../runtime/store.ts';

/** A checkpoint store that lasts as long as the object. Give it to one run after another. */
export function memoryStore(): Store {
  const records = new Map<string, unknown>();
  let taken = false;
  return {
    async open(): Promise<void> {
      if (taken) {
        const message = 'another run is using it. Wait until that one is done.';
        throw new StormError('STORE_LOCKED', message, { component: 'memoryStore' });
      }
      taken = true;
    },
    load: async () => structuredClone([...records]),
    async commit(changes): Promise<void> {
      for (const [id, value] of structuredClone(changes)) {
        if (value === undefined) records.delete(id);
        else records.set(id, value);
      }
    },
    close: async () => void (taken = false),
  };
}
