import {
  catchError,
  concatMap,
  throwIfEmpty,
  defaultIfEmpty,
  EMPTY,
  firstValueFrom,
  forkJoin,
  of,
  ReplaySubject,
  takeUntil,
  tap,
  timeout,
  timer,
  type Observable,
} from 'rxjs';
import { StormError } from '../errors/storm-error.ts';
import {
  callerWorker,
  directCaller,
  type Caller,
  type ClusterContext,
} from '../runtime/cluster.ts';
import { CALLER } from '../runtime/network.ts';
import { toPortableOrText } from '../runtime/portable.ts';
import type { Worker } from '../runtime/worker.ts';
import { Member } from './member.ts';
import type { Platform, Port } from './platform.ts';
import { ThreadApi } from './thread-api.ts';

const POLL = 1;
const SLOWEST_POLL = 50;
/** A worker that does not answer at the end is blocked, and cannot clean up. */
const ANSWER_WITHIN = 5000;

/** A worker that was being asked has gone, and what was asked of it is void. */
export class Gone extends StormError {
  constructor() {
    super('NOT_RUNNING', 'the run ended, or lost a worker, before that could be done.');
  }
}

export function unlessGone(error: unknown): void {
  if (!(error instanceof Gone)) throw error;
}

export function answerOf<R>(call: Observable<R>): Promise<R> {
  return firstValueFrom(call.pipe(throwIfEmpty(() => new Gone())));
}

export interface CrewEvents {
  died(member: Member, cause: unknown): void;
  deadLettered(): void;
  finished(): void;
}

/** The threads of a run and the links between them, from a start to the end or the next recovery. */
export class Crew {
  /** The threads that are linked and may be called, by peer. */
  readonly members = new Map<number, Member>();
  disbanded = false;
  readonly ended = new ReplaySubject<void>(1);
  private readonly context: ClusterContext;
  private readonly platform: Platform;
  private readonly events: CrewEvents;
  private readonly worker: Worker;
  private readonly own: ThreadApi;
  private readonly hired = new Set<Member>();
  /** Threads that died between their start and their link, each with the cause. */
  private readonly diedEarly = new WeakMap<Member, unknown>();

  constructor(context: ClusterContext, platform: Platform, events: CrewEvents) {
    this.context = context;
    this.platform = platform;
    this.events = events;
    this.worker = callerWorker(context, () => events.finished());
    this.own = new ThreadApi(this.worker, platform.soon);
  }

  callers(): Map<number, Caller<ThreadApi>> {
    const theirs = Array.from(
      this.members,
      ([peer, { rpc }]) => [peer, rpc.call as Caller<ThreadApi>] as const,
    );
    return new Map([[CALLER, directCaller(this.own)], ...theirs]);
  }

  /** Asks every worker. Rejects with `Gone` if one dies first. */
  all<R>(ask: (call: Caller<ThreadApi>, peer: number) => Observable<R>): Promise<R[]> {
    if (this.disbanded) return Promise.reject(new Gone());
    return answerOf(forkJoin(Array.from(this.callers(), ([peer, call]) => ask(call, peer))));
  }

  /** Rejects with `Gone` if the crew is disbanded first, so that no timer outlives the run. */
  wait(delay: number): Promise<unknown> {
    return answerOf(timer(delay).pipe(takeUntil(this.ended)));
  }

  /** Starts threads, and resolves once each has built the topology. They are not linked yet. */
  async hire(peers: readonly number[]): Promise<Member[]> {
    if (this.disbanded) throw new Gone();
    const members = peers.map(
      (peer) =>
        new Member(
          peer,
          this.platform,
          this.context,
          (member, cause) => this.lose(member, cause),
          () => this.events.deadLettered(),
        ),
    );
    for (const member of members) this.hired.add(member);
    try {
      await Promise.all(members.map((member) => member.ready));
    } catch (error) {
      await this.dismiss(members);
      throw this.disbanded ? new Gone() : error;
    }
    return members;
  }

  /** Links a thread to all the others. `absent` peers are to come; `death` is its predecessor's. */
  link(member: Member, absent: readonly number[] = [], death?: unknown): void {
    if (this.diedEarly.has(member) && !this.disbanded) {
      this.events.died(member, this.diedEarly.get(member));
      throw new Gone();
    }
    if (!this.hired.has(member) || this.disbanded) throw new Gone();
    const portable = toPortableOrText(death);
    const join = (peer: number, connect: (port: Port) => void): void => {
      const [theirs, others] = this.platform.channel();
      member.rpc.tell('connect', [peer, theirs], [theirs]);
      connect(others);
    };
    join(CALLER, (port) => this.own.connect(member.peer, port, portable));
    for (const other of this.members.values())
      join(other.peer, (port) => other.rpc.tell('connect', [member.peer, port, portable], [port]));
    for (const peer of absent) member.rpc.tell('connect', [peer, undefined]);
    member.rpc.tell('listen', [this.context.interest()]);
    member.watch();
    this.members.set(member.peer, member);
  }

  listen(): void {
    this.worker.refreshOutputs();
    for (const { rpc } of this.members.values()) rpc.tell('listen', [this.context.interest()]);
  }

  /** Resolves once no tuple or ack is on its way between workers. Two looks must agree on that. */
  async drain(): Promise<void> {
    let before = -1;
    for (let pause = POLL; ; pause = Math.min(SLOWEST_POLL, pause * 1.3)) {
      const all = await this.all((call) => call('transit'));
      const sent = all.reduce((sum, each) => sum + each.sent, 0);
      const calm =
        !all.some((each) => each.busy) &&
        sent === all.reduce((sum, each) => sum + each.received, 0);
      if (calm && sent === before) return;
      before = calm ? sent : -1;
      if (!calm) await this.wait(pause);
    }
  }

  /** Lets threads clean up, then ends them. */
  async dismiss(members: readonly Member[]): Promise<void> {
    await Promise.all(
      members.map(async (member) => {
        const { rpc, peer } = member;
        if (this.members.get(peer) === member) {
          this.members.delete(peer);
          const responsive = rpc
            .call('rooted')
            .pipe(timeout({ first: ANSWER_WITHIN, with: () => EMPTY }));
          await this.dispose(responsive.pipe(concatMap(() => rpc.call('dispose'))));
        }
        await member.end();
        this.hired.delete(member);
      }),
    );
  }

  async disband(): Promise<void> {
    if (this.disbanded) return;
    this.disbanded = true;
    this.ended.next();
    await Promise.all([this.dispose(this.own.dispose()), this.dismiss([...this.hired])]);
  }

  private dispose(disposal: ReturnType<ThreadApi['dispose']>): Promise<unknown> {
    const failed = (error: unknown): Observable<unknown> => of(this.context.failed(error));
    return firstValueFrom(
      disposal.pipe(
        tap((sample) => this.context.sampled(sample)),
        catchError(failed),
        defaultIfEmpty(undefined),
      ),
    );
  }

  private lose(member: Member, cause: unknown): void {
    const { peer } = member;
    const linked = this.members.get(peer) === member;
    if (linked) this.members.delete(peer);
    else this.diedEarly.set(member, cause);
    void this.dismiss([member]);
    if (!this.disbanded && linked) this.events.died(member, cause);
  }
}
