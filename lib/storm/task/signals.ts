import type { Flow } from '../../tuple/flow.ts';
import { toText } from './text.ts';

/** What a task says of itself to the tasks behind it. Each replaces the last, so some may be lost. */
export interface News {
  readonly sender: string;
  /** It has no more to send, and all that it sent has been acked. */
  readonly ended: boolean;
  /** Its latest broadcast on each topic. */
  readonly topics: ReadonlyMap<string, unknown>;
}

/**
 * A spout task's news, which Storm tracks through every task behind it. A task that has just started
 * fails the first generation that it meets. That tells the spout at once, and not after a timeout,
 * that tuples may be lost: it starts a new generation, and replays them once a pulse of that passes.
 */
export interface Pulse extends News {
  readonly generation: string;
  readonly number: number;
  readonly lane: number;
  /** Every pulse of this generation and lane with a lower number has been acked. */
  readonly settled: number;
  readonly stalled: boolean;
}

/** Keeps the latest of a flow's broadcasts, for the next pulse or news. */
export class Broadcasts {
  /** There has been one since `take`. */
  changed = false;
  private readonly topics = new Map<string, unknown>();

  constructor(flow: Flow) {
    flow.forward = (topic, message) => {
      // One with no content asks others to repeat theirs, which they do anyway.
      if (message === undefined) return;
      this.topics.set(topic, message);
      this.changed = true;
    };
  }

  take(signal: Omit<News, 'topics'> | Omit<Pulse, 'topics'>): string {
    this.changed = false;
    return toText({ ...signal, topics: this.topics });
  }
}
