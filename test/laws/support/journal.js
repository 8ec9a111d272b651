const SLOTS = 1 << 15;
const HEADER = 4 * (2 + SLOTS);
const [BYTES, DONE] = [0, 1];

/** One log for all the threads of a run, in shared memory, so that its order is the true one. */
export class Journal {
  constructor(memory = new Uint8Array(new SharedArrayBuffer(HEADER + 2 ** 24))) {
    this.memory = memory;
    this.counters = new Int32Array(memory.buffer, 0, 2 + SLOTS);
    this.text = Buffer.from(memory.buffer, HEADER);
  }

  log(type, details) {
    const line = `${JSON.stringify({ type, ...details })}\n`;
    this.text.write(line, Atomics.add(this.counters, BYTES, line.length), 'latin1');
    if (type === 'done') Atomics.add(this.counters, DONE, 1);
    this.onLog?.(type);
  }

  /** How many calls have succeeded. */
  get progress() {
    return Atomics.load(this.counters, DONE);
  }

  /** How often this was called for `hash` before. Two hashes that collide only fail less often. */
  attempt(hash) {
    return Atomics.add(this.counters, 2 + (hash % SLOTS), 1);
  }

  events() {
    const length = Atomics.load(this.counters, BYTES);
    if (length > this.text.length) throw new Error('the journal is full');
    // A thread that is terminated between taking its place and writing there leaves a gap.
    const lines = this.text.toString('latin1', 0, length).split(/[\n\0]+/);
    return lines.filter((line) => line.endsWith('}')).map((line) => JSON.parse(line));
  }
}
