import { isComposite, type Key } from './key.ts';
import { Roster } from './roster.ts';

/** A Map whose keys compare by content. Composite ids live apart, so they never meet a string. */
export class KeyMap<V> {
  private readonly simple = new Roster<Key, V>();
  private readonly composite = new Roster<string, V>();

  get size(): number {
    return this.simple.size + this.composite.size;
  }

  get(key: Key): V | undefined {
    return isComposite(key) ? this.composite.get(key.id) : this.simple.get(key);
  }

  set(key: Key, value: V): void {
    if (isComposite(key)) this.composite.set(key.id, value);
    else this.simple.set(key, value);
  }

  delete(key: Key): void {
    if (isComposite(key)) this.composite.delete(key.id);
    else this.simple.delete(key);
  }

  values(): V[] {
    return [...this.simple.values(), ...this.composite.values()];
  }
}
