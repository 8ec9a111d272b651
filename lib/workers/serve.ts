import { firstValueFrom, interval, type Observable } from 'rxjs';
import { describe, type Description } from '../graph/description.ts';
import type { Graph } from '../graph/graph.ts';
import { toPortableOrText } from '../runtime/portable.ts';
import { isWanted, type Interest } from '../runtime/taps.ts';
import { Worker } from '../runtime/worker.ts';
import type { DeadLetter } from '../tuple/policy.ts';
import type { Logger } from '../tuple/task.ts';
import type { Port, Soon } from './platform.ts';
import type { Charge } from './remand.ts';
import { Rpc } from './rpc.ts';
import { ThreadApi } from './thread-api.ts';

export interface ThreadSetup {
  readonly peer: number;
  readonly debug: boolean;
  readonly checkpointed: boolean;
  /** The components that have a `deadLetter`. It runs on the calling thread. */
  readonly deadLetters: readonly string[];
  /** Milliseconds between signs of life. */
  readonly heartbeat: number;
}

/** What a worker asks of the calling thread. Users' values are portable. */
export interface CallerApi {
  ready(description: Description): void;
  alive(): void;
  trying(id: string | undefined): void;
  failed(error: unknown): void;
  log(level: keyof Logger, parts: readonly unknown[]): void;
  deadLetter(component: string, letter: DeadLetter): Observable<unknown>;
}

class ServedApi extends ThreadApi {
  private readonly caller: { interest: Interest };
  private readonly rpc: Rpc<CallerApi>;

  constructor(graph: Graph, setup: ThreadSetup, rpc: Rpc<CallerApi>, soon: Soon) {
    const caller: ServedApi['caller'] = { interest: { streams: [], unconsumed: false } };
    const log =
      (level: keyof Logger) =>
      (...parts: unknown[]): void =>
        rpc.tell('log', [level, parts.map(toPortableOrText)]);
    const post = (
      component: string,
      { values, input, error, ...rest }: DeadLetter,
    ): Promise<unknown> => {
      const portable = {
        ...rest,
        value: undefined,
        values: values.map(toPortableOrText),
        input: toPortableOrText(input),
        error: toPortableOrText(error),
      };
      return firstValueFrom(rpc.call('deadLetter', component, portable));
    };
    const worker: Worker = new Worker({
      ...setup,
      graph,
      logger: { debug: log('debug'), info: log('info'), warn: log('warn'), error: log('error') },
      sources: new Map(),
      deadLetter: ({ id }) =>
        setup.deadLetters.includes(id) ? (letter) => post(id, letter) : undefined,
      listener: (component, stream, consumed) =>
        isWanted(caller.interest, component, stream, consumed)
          ? this.mesh.output(component.id, stream, () => worker.strayScope(component))
          : undefined,
      finished: () => {},
      failed: (error) => {
        rpc.tell('failed', [toPortableOrText(error)]);
        // Nothing more may happen here, or a value behind the one at fault could overtake it.
        worker.flow.lifetime.unsubscribe();
      },
    });
    super(worker, soon);
    this.caller = caller;
    this.rpc = rpc;
    let beatAt = 0;
    const beat = (now: number): void => {
      if (now - beatAt < setup.heartbeat / 2) return;
      beatAt = now;
      rpc.tell('alive', []);
    };
    // A worker that goes from tuple to tuple is alive, however long it keeps its timers waiting.
    this.mesh.onPulse = beat;
    worker.flow.lifetime.add(interval(setup.heartbeat).subscribe(() => beat(performance.now())));
  }

  remand(charges: ReadonlyMap<string, Charge>, prefix: string): void {
    this.mesh.gates.remand(charges, prefix, (id) => this.rpc.tell('trying', [id]));
  }

  listen(interest: Interest): void {
    this.caller.interest = interest;
    this.worker.refreshOutputs();
  }
}

/** A thread's methods: `setUp` first, then those of `ServedApi`. */
export type Served = ServedApi & { setUp(setup: ThreadSetup): void };

/** The worker's side of a run: builds and runs the tasks that the other end of `port` places here. */
export function serve(graph: Graph, port: Port, soon: Soon): void {
  const rpc: Rpc<CallerApi> = new Rpc(port, {
    setUp: (setup: ThreadSetup): void => rpc.serve(new ServedApi(graph, setup, rpc, soon)),
  });
  rpc.tell('ready', [describe(graph)]);
}
