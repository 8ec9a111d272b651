import { serve } from '../../../lib/workers/serve.ts';
import { pick } from './logic.js';
import { topologyOf } from './program.js';

const SLOWEST = 8;

/** One end of a channel. Messages are cloned, keep their order, and take a seeded time. */
class Port {
  closed = false;
  #handler = null;
  #arrived = [];
  #underWay = [];
  #timer;

  constructor(latency) {
    this.latency = latency;
  }

  get onmessage() {
    return this.#handler;
  }

  set onmessage(handler) {
    this.#handler = handler;
    queueMicrotask(() => this.#handle());
  }

  postMessage(message, ports = []) {
    const copy = (arg) => (ports.includes(arg) ? arg : structuredClone(arg));
    const data =
      ports.length > 0 ? { ...message, args: message.args.map(copy) } : structuredClone(message);
    if (this.closed) return;
    this.other.thread?.ports.push(...ports);
    this.other.#send(data);
  }

  close() {
    this.closed = true;
    clearTimeout(this.#timer);
  }

  #send(data) {
    if (this.closed) return;
    const due = Date.now() + this.latency();
    if (this.#underWay.push({ due, data }) === 1) this.#await();
  }

  #await() {
    this.#timer = setTimeout(() => {
      this.#arrived.push(this.#underWay.shift().data);
      if (this.#underWay.length > 0) this.#await();
      this.#handle();
    }, this.#underWay[0].due - Date.now());
  }

  #handle() {
    while (this.#handler && !this.closed && this.#arrived.length > 0) {
      const data = this.#arrived.shift();
      if (data.method === 'setUp') this.thread.setUp = true;
      this.#handler({ data });
    }
  }
}

/**
 * A platform whose threads all run on this one, in virtual time. The code between the ports is that
 * of real workers, so a seed gives one exact interleaving of their messages, and can repeat it.
 */
export class SimulatedThreads {
  alive = [];
  #draws = 0;

  constructor(scenario, journal) {
    this.scenario = scenario;
    this.journal = journal;
  }

  soon = (work) => void setTimeout(() => work(), 0);

  channel() {
    const port = () => {
      const slowest = [0, 1, 3, SLOWEST][this.#draw(4)];
      return new Port(() => this.#draw(slowest + 1));
    };
    const [a, b] = [port(), port()];
    return [Object.assign(a, { other: b }), Object.assign(b, { other: a })];
  }

  spawn(onDeath) {
    const [port, theirs] = this.channel();
    const thread = (theirs.thread = { ports: [theirs], onDeath, setUp: false });
    const running = () => this.alive.includes(thread);
    const journal = {
      log: (...event) => running() && this.journal.log(...event),
      die: () => running() && this.#kill(thread),
      watch: (value) => this.journal.watch(value),
      attempt: (hash) => (running() ? this.journal.attempt(hash) : Infinity),
    };
    this.alive.push(thread);
    serve(topologyOf(this.scenario, journal).graph(), theirs, this.soon);
    return { port, terminate: async () => this.#end(thread) };
  }

  /** One of the threads that have started dies where it stands. */
  crash(which) {
    const started = this.alive.filter(({ setUp }) => setUp);
    const thread = started[which % started.length];
    if (!thread) return;
    this.#end(thread);
    thread.onDeath(new Error('it was killed'));
  }

  /** It is cut off in the middle of a call, and is missed once its last messages have arrived. */
  #kill(thread) {
    this.alive = this.alive.filter((other) => other !== thread);
    for (const port of thread.ports) port.close();
    queueMicrotask(() => this.#dispose(thread));
    const missed = setTimeout(() => thread.onDeath(new Error('it was killed')), SLOWEST + 1);
    thread.forget = () => clearTimeout(missed);
  }

  #end(thread) {
    thread.forget?.();
    if (!this.alive.includes(thread)) return;
    this.alive = this.alive.filter((other) => other !== thread);
    for (const port of thread.ports) port.close();
    this.#dispose(thread);
  }

  /** A real thread's timers end with it. This one is cut off already, so no one sees it clean up. */
  #dispose(thread) {
    if (thread.setUp) thread.ports[0].onmessage({ data: { id: 0, method: 'dispose', args: [] } });
  }

  #draw(range) {
    return pick(this.scenario, `${this.#draws++} latency`, range);
  }
}
