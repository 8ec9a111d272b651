/** The part of a MessagePort that Node and browsers share. */
export interface Port {
  postMessage(message: unknown, transfer?: never[]): void;
  onmessage: ((event: { data: never }) => void) | null;
  close(): void;
}

export interface Thread {
  /** Leads to `serve` in the thread. */
  readonly port: Port;
  terminate(): Promise<unknown>;
}

/** Runs `work` once the thread has nothing more urgent to do, with no timer's delay. */
export type Soon = (work: () => void) => void;

/** All that differs between worker threads and Web Workers. */
export interface Platform {
  /** Starts a thread that serves the topology. `onDeath` may be called more than once. */
  spawn(onDeath: (cause: unknown) => void): Thread;
  channel(): readonly [Port, Port];
  readonly soon: Soon;
}

export function messageChannel(): [Port, Port] {
  const { port1, port2 } = new MessageChannel();
  return [port1 as Port, port2 as Port];
}
