import { defer, interval, Subscription, timer } from 'rxjs';
import { messageOf } from '../errors/show.ts';
import { isStormError, StormError } from '../errors/storm-error.ts';
import type { Description } from '../graph/description.ts';
import { findComponent } from '../graph/plan.ts';
import type { ClusterContext } from '../runtime/cluster.ts';
import { fromPortable } from '../runtime/portable.ts';
import type { Platform, Thread } from './platform.ts';
import { Rpc } from './rpc.ts';
import type { CallerApi, Served } from './serve.ts';

/** However short the timeouts, a worker may be silent this long: a pause of the machine is no fault. */
const SHORTEST_SILENCE = 5000;
const BEATS_PER_SILENCE = 4;
const SLOW_START = 30_000;

/** One thread, as the calling thread sees it. */
export class Member {
  readonly peer: number;
  readonly rpc: Rpc<Served>;
  /** Resolves once the thread has built the right graph and been set up. */
  readonly ready: Promise<void>;
  /** The id of the saved tuple that it is running alone. */
  trying: string | undefined;
  private readonly thread: Thread;
  private readonly heartbeat: number;
  private readonly onDeath: (member: Member, cause: unknown) => void;
  private watching = Subscription.EMPTY;
  private missedBeats = 0;
  private ended: Promise<unknown> | undefined;
  private refuse!: (error: unknown) => void;

  /** `onDeath` is called at most once, only after `ready`, and not after `end`. */
  constructor(
    peer: number,
    platform: Platform,
    context: ClusterContext,
    onDeath: Member['onDeath'],
    onDeadLetter: () => void,
  ) {
    const { graph, description, logger, debug, checkpointed } = context;
    const timeout = Math.max(...graph.components.map(({ config }) => config.timeout ?? 30_000));
    this.peer = peer;
    this.heartbeat = Math.max(timeout, SHORTEST_SILENCE) / BEATS_PER_SILENCE;
    this.onDeath = onDeath;
    let accept!: () => void;
    this.ready = new Promise((resolve, reject) => ([accept, this.refuse] = [resolve, reject]));
    const slow = timer(SLOW_START).subscribe(() => {
      logger.warn(
        `rxstorm: worker ${peer} is still loading the topology. In a browser, its script must call serveTopology(topology).`,
      );
    });
    this.ready.finally(() => slow.unsubscribe()).catch(() => {});
    let started = false;
    this.thread = platform.spawn((cause) => {
      if (started) return this.die(cause);
      const message = `worker ${peer} could not load the topology: ${messageOf(cause)}`;
      this.refuse(
        isStormError(cause)
          ? cause
          : new StormError('WORKER_FAILED', message, { component: graph.name, cause }),
      );
    });
    const api: CallerApi = {
      ready: (theirs) => {
        const difference = differenceOf(description, theirs);
        if (difference)
          return this.refuse(
            new StormError(
              'GRAPH_MISMATCH',
              `worker ${peer} built another graph than the calling thread: ${difference}. The module must build the same one on every import.`,
              { component: graph.name },
            ),
          );
        const deadLetters = graph.components
          .filter((each) => context.deadLetter(each))
          .map(({ id }) => id);
        this.rpc.tell('setUp', [
          { peer, debug, checkpointed, deadLetters, heartbeat: Math.min(this.heartbeat, 2 ** 30) },
        ]);
        started = true;
        accept();
      },
      alive: () => void (this.missedBeats = 0),
      trying: (id) => void (this.trying = id),
      failed: (error) => context.failed(fromPortable(error)),
      log: (level, parts) => logger[level](...parts.map(fromPortable)),
      deadLetter: (component, letter) =>
        defer(async () => {
          const values = letter.values.map(fromPortable);
          onDeadLetter();
          await context.deadLetter(findComponent(graph.components, component))!({
            ...letter,
            value: values[0],
            values,
            input: fromPortable(letter.input),
            error: fromPortable(letter.error),
          });
        }),
    };
    this.rpc = new Rpc(this.thread.port, api);
  }

  /** Counts missed beats rather than time, so that a calling thread that was itself blocked blames no one. */
  watch(): void {
    if (this.ended || !this.watching.closed || this.heartbeat >= 2 ** 30) return;
    this.watching = interval(this.heartbeat).subscribe(() => {
      if (++this.missedBeats <= BEATS_PER_SILENCE + 1) return;
      this.die(
        new Error(
          `it was blocked or silent for over ${this.heartbeat * BEATS_PER_SILENCE} ms, which is past the timeout`,
        ),
      );
    });
  }

  end(): Promise<unknown> {
    this.watching.unsubscribe();
    this.refuse(new StormError('STOPPED', `worker ${this.peer} was ended before it had started.`));
    this.rpc.close();
    return (this.ended ??= this.thread.terminate());
  }

  private die(cause: unknown): void {
    if (this.ended) return;
    this.ended = this.thread.terminate();
    this.onDeath(this, cause);
    void this.end();
  }
}

function differenceOf(ours: Description, theirs: Description): string | undefined {
  const parts = ({ name, components, edges }: Description): string[] =>
    [name, ...components, ...edges].map((part) => JSON.stringify(part));
  const [here, there] = [parts(ours), parts(theirs)];
  const index = [...here, undefined].findIndex((part, at) => part !== there[at]);
  return index < 0
    ? undefined
    : `${there[index] ?? 'nothing'} in place of ${here[index] ?? 'nothing'}`;
}
