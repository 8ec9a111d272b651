export class MemoryStore {
  records = new Map();
  commits = [];

  async open() {}

  async load() {
    return structuredClone(this.records);
  }

  async commit(changes) {
    this.commits.push(changes);
    for (const [id, value] of structuredClone(changes)) {
      if (value === undefined) this.records.delete(id);
      else this.records.set(id, value);
    }
  }

  async close() {}
}
