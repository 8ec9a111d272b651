import type { Observable, ObservableInput } from 'rxjs';
import { BOOLEAN, DURATION, FUNCTION, OBJECT, type Rules } from '../errors/check.ts';
import { LOGGER } from '../graph/config.ts';
import type { Description } from '../graph/description.ts';
import type { Stream } from '../graph/handle.ts';
import type { Parallelism, Plan } from '../graph/plan.ts';
import type { DeadLetter } from '../tuple/policy.ts';
import type { Logger } from '../tuple/task.ts';
import type { Metrics, RunStatus } from './metrics.ts';
import type { Store } from './store.ts';

/** A value that a bolt emitted on a stream that no bolt reads. */
export interface Output {
  readonly component: string;
  readonly stream: string;
  readonly value: unknown;
}

export interface RunOptions {
  /** The source of each input spout, by id. An Observable is subscribed to at once, and buffered. */
  readonly inputs?: Readonly<Record<string, ObservableInput<unknown>>>;
  /** Takes the outputs that no bolt reads. A promise keeps the tree open, which is backpressure. */
  readonly onOutput?: (output: Output) => unknown;
  /** Takes dead letters, in place of the topology's and the components' own `deadLetter`. */
  readonly deadLetter?: (letter: DeadLetter) => unknown;
  /** Turns `debug` on for every component. */
  readonly debug?: boolean;
  /** Replaces the topology's logger. */
  readonly logger?: Logger;
  /** Milliseconds between the values of `run.metrics`. Default 1000. */
  readonly metricsInterval?: number;
  /** Where to keep checkpoints, and to resume from. */
  readonly store?: Store;
  /** Milliseconds between checkpoints. Default 1000. */
  readonly checkpointInterval?: number;
}

export function runRules(): Rules<RunOptions> {
  return {
    inputs: OBJECT,
    onOutput: FUNCTION,
    deadLetter: FUNCTION,
    debug: BOOLEAN,
    logger: LOGGER,
    metricsInterval: DURATION,
    store: [
      'a store, such as diskStore(folder)',
      (store) => typeof Object(store).commit === 'function',
    ],
    checkpointInterval: DURATION,
  };
}

/** A running topology, on the calling thread or on workers. */
export interface Run {
  readonly description: Description;
  /** Where the tasks are now. */
  readonly plan: Plan;
  readonly status: RunStatus;
  /** Resolves once the run has finished, been stopped or been killed, and has cleaned up. */
  readonly done: Promise<void>;
  /** Emits on subscription, then at every interval, and completes after the final figures. */
  readonly metrics: Observable<Metrics>;
  /** A stream's values from now on. It completes or errors with the run. */
  output<T>(stream: Stream<T>): Observable<T>;
  output<T = unknown>(component: string, stream?: string): Observable<T>;
  /** Lets the spouts read again. */
  activate(): void;
  /** Stops the spouts from reading. Open trees go on. */
  deactivate(): void;
  /** Ends the input here, and lets what has been read finish. Returns `done`. */
  stop(): Promise<void>;
  /** Ends the run at once. Open trees stay unacked, and clean-up still runs. Returns `done`. */
  kill(): Promise<void>;
  /** Changes the workers and executors. A refusal rejects, and leaves the run as it was. */
  rebalance(parallelism: Parallelism): Promise<void>;
}
