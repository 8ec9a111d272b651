export type { Store, StoreRecord } from '../runtime/store.ts';
export { diskStore } from './disk-store.ts';
