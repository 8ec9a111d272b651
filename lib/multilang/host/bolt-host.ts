import { Runner, type Handler } from '../../bolt/runner.ts';
import { BOOLEAN, COUNT, type Rules } from '../../errors/check.ts';
import { show } from '../../errors/show.ts';
import { isStormError, StormError } from '../../errors/storm-error.ts';
import { LOST_KEY, NO_KEY, type Key } from '../../key/key.ts';
import type { Scope } from '../../tuple/scope.ts';
import type { Sink } from '../../tuple/sink.ts';
import { isTick } from '../../tuple/tick.ts';
import { BRANCH, branch, PLAIN, type Tree, type TreeOwner } from '../../tuple/tree.ts';
import type { ChildMessage } from '../protocol.ts';
import { Afterwork } from './afterwork.ts';
import { PIPE, type Posting, type Sender } from './handshake.ts';
import { Heartbeats } from './heartbeats.ts';
import { HEARTBEAT_ID, InputEncoder } from './inputs.ts';
import { Ledger, ShellCall } from './ledger.ts';
import { LooseOutputs } from './loose-outputs.ts';
import { FIELDS, SHELL_RULES, type ShellOptions, type StreamFields } from './options.ts';
import { outputDecoder } from './outputs.ts';
import type { Session } from './session.ts';
import { Ticker } from './ticker.ts';
import { Supervisor, type Role } from './supervisor.ts';

export interface ShellBoltOptions<
  Field extends string = string,
  Streams extends StreamFields = StreamFields,
> extends ShellOptions<Field, Streams> {
  /** The properties of each input to send, in this order. The handshake gives the child their names. */
  readonly inputFields?: readonly string[];
  /** How many tuples the child may have at once. Those of one key never overlap. Default 500. */
  readonly concurrency?: number;
  /** Milliseconds between tick tuples, for a child that works in batches. */
  readonly tickInterval?: number;
  /**
   * For a child that handles one tuple at a time and never acks: a tuple is done when the child
   * answers the heartbeat that follows it, and what it emits meanwhile is anchored to it.
   */
  readonly autoAck?: boolean;
}

export const SHELL_BOLT_RULES: Rules<ShellBoltOptions> = {
  ...SHELL_RULES,
  inputFields: FIELDS,
  concurrency: COUNT,
  tickInterval: COUNT,
  autoAck: BOOLEAN,
};

const MAX_OUTPUTS = 1_000_000;
/** Milliseconds that a child which has finished all its input may take to exit. */
const EXIT_GRACE = 2000;

/** Owns the tree of a tuple that is not from the first sender. Its receipt is its own sender. */
const FROM_ELSEWHERE: TreeOwner = { ...BRANCH };

/** One task of a `shellBolt`: a runner whose attempts are made by a child process. */
export class BoltHost implements Sink<unknown> {
  private readonly scope: Scope;
  private readonly posting: Posting;
  private readonly options: ShellBoltOptions;
  private readonly out: Sink<unknown>;
  private readonly runner: Runner<unknown, unknown>;
  private readonly supervisor: Supervisor;
  private readonly ledger: Ledger;
  private readonly loose: LooseOutputs;
  private readonly ticker: Ticker;
  private readonly afterwork: Afterwork;
  private readonly decode: (emit: ChildMessage) => unknown;
  /** These two belong to the current child. */
  private inputs: InputEncoder | undefined;
  private heartbeats: Heartbeats | undefined;
  private lastId = 0;
  private lastAcked: ShellCall | undefined;
  /** The latest attempt was a retry, so a crash says more of its tuple than of the child. */
  private retrying = false;
  /** The child has reported an error and failed a tuple, and may be about to exit. */
  private suspect = false;
  private ending = false;
  private started = false;

  constructor(scope: Scope, posting: Posting, options: ShellBoltOptions, out: Sink<unknown>) {
    this.scope = scope;
    this.posting = posting;
    this.options = options;
    this.out = out;
    this.ledger = new Ledger(out);
    this.loose = new LooseOutputs(scope, posting.name, out, () => this.regulate());
    this.afterwork = new Afterwork(scope.task.host);
    this.decode = outputDecoder(posting.component);
    this.supervisor = new Supervisor(posting, this.role());
    this.ticker = new Ticker(this.supervisor, () => this.ledger.open.size > 0);
    const handler: Handler<unknown, unknown> = {
      queues: true,
      attempt: (value, tree, key, failures) => this.attempt(value, tree, key, failures),
      restore: (value, tree, key) => this.push(value, tree, key),
      end: () => this.drain(),
    };
    this.runner = new Runner(scope, posting.name, options.concurrency ?? 500, handler, out);
    scope.lifetime.add(() => {
      this.ticker.stop();
      this.afterwork.passed();
      if (this.started) scope.flow.waitFor(this.supervisor.stop());
    });
  }

  push(value: unknown, tree: Tree, key: Key): void {
    if (tree === PLAIN) return this.runner.push(value, tree, key);
    if (!this.started) this.start(tree);
    // A child that holds its tuples until the next tick must not find the tick queued behind them.
    if (isTick(value)) return this.ticker.forward(value.interval);
    const { intake } = this.supervisor;
    const sender = this.scope.task.host.sender ?? PIPE;
    if (this.lastId === 0 && intake.sender === PIPE) intake.sender = sender;
    if (sender === intake.sender) return this.runner.push(value, tree, key);
    const labelled = branch([tree], FROM_ELSEWHERE);
    labelled.receipt = sender;
    this.runner.push(value, labelled, key);
    labelled.release();
  }

  end(): void {
    this.runner.end();
  }

  private start(tree: Tree): void {
    if (this.scope.lifetime.closed) return;
    this.started = true;
    this.adopt(tree);
    this.regulate();
    const ticks = this.posting.task.config.ticks as readonly number[] | undefined;
    this.ticker.start(this.options.tickInterval, ticks?.[0]);
    // By then the first tuple has shown its sender, which the handshake names.
    process.nextTick(() => this.supervisor.start());
  }

  private role(): Role {
    const { scope } = this;
    return {
      ready: (session) => {
        this.inputs = new InputEncoder(session, this.options.inputFields, this.posting.task);
        this.heartbeats = new Heartbeats(session);
        if (session.announced) this.afterwork.expect();
        this.suspect = false;
        this.regulate();
      },
      message: (message, session) => {
        if (message.command === 'emit') this.emit(message);
        else if (message.command !== 'sync') this.settle(message, session);
        // pystorm follows each error with a sync that answers nothing.
        else if (session.previous !== 'error') this.answered();
      },
      pulse: (session) => this.pulse(session),
      lost: (error) => {
        const { retrying } = this;
        this.inputs = this.heartbeats = undefined;
        this.retrying = false;
        this.afterwork.passed();
        this.regulate();
        scope.flow.turn(() => this.ledger.interruptAll(error));
        if (this.ending) scope.fail(error);
        return !retrying;
      },
      finished: () => {
        this.afterwork.passed();
        if (!scope.lifetime.closed) scope.flow.turn(() => this.out.end());
      },
      fail: scope.fail,
      turn: (work) => scope.flow.turn(work),
      count: (counter, by) => scope.task.host.count(counter, by),
    };
  }

  private regulate(): void {
    this.supervisor.setReading(!this.loose.full);
    this.runner.setPaused(!this.inputs || this.suspect || this.loose.crowded);
  }

  private adopt({ policy }: Tree): void {
    this.loose.policy = policy;
    this.supervisor.intake.timeout = (this.scope.task.host.policy ?? policy).timeout;
  }

  private attempt(value: unknown, tree: Tree, key: Key, failures: number): ShellCall {
    const sender =
      tree.owner === FROM_ELSEWHERE ? (tree.receipt as Sender) : this.supervisor.intake.sender;
    const frame = this.inputs!.frame(this.lastId + 1, value, key, sender);
    const call = new ShellCall(++this.lastId, this.aborted);
    if (tree.policy !== this.loose.policy) this.adopt(tree);
    this.retrying = failures > 0;
    this.ledger.open.set(call.id, call);
    this.afterwork.given(call.id);
    this.supervisor.session!.writer.sendFrames(frame);
    if (this.options.autoAck) this.heartbeats!.send(call.id);
    return call;
  }

  private emit(message: ChildMessage): void {
    const { ledger } = this;
    const anchors = message.anchors ?? [];
    const ids: unknown[] = Array.isArray(anchors) ? anchors : [anchors];
    const only = ids.length === 1 ? ledger.open.get(Number(ids[0])) : undefined;
    const calls = only ? [only] : this.anchorsOf(ids.map(Number));
    if (!calls) return;
    let value: unknown;
    try {
      value = this.decode(message);
    } catch (error) {
      if (calls.length === 0) this.loose.reject(message.tuple, error);
      for (const call of calls) ledger.fail(call, error);
      return;
    }
    if (calls.length === 0) this.loose.deliver(value, this.looseKey(ids));
    else if (calls.length > 1) ledger.addJoint(value, calls);
    else if (calls[0]!.outputs.push(value) > MAX_OUTPUTS) this.refuseFlood(calls[0]!);
  }

  /** The open tuples that an output waits for, or undefined if it is to be discarded. */
  private anchorsOf(ids: readonly number[]): ShellCall[] | undefined {
    const { ledger } = this;
    if (ids.length === 0 && this.options.autoAck) {
      const current = this.heartbeats?.awaited;
      if (current !== undefined) ids = [current];
    }
    const calls = [...new Set(ids)].flatMap((id) => ledger.open.get(id) ?? []);
    if (ids.some((id) => ledger.hasFailed(id))) {
      const error = this.error(
        'CHILD_FAILED_TUPLE',
        'the child joined it with a tuple that had failed.',
      );
      for (const call of calls) ledger.fail(call, error);
      return undefined;
    }
    if (calls.length > 0) return calls;
    this.afterwork.expect();
    if (ids.includes(HEARTBEAT_ID)) return undefined;
    if (ids.some((id) => id > 0)) this.warnOfOrder();
    return calls;
  }

  private looseKey(ids: readonly unknown[]): Key {
    const { lastAcked } = this;
    if (lastAcked && Number(ids[0]) === lastAcked.id) return lastAcked.job!.key;
    return this.scope.task.keyOf ? LOST_KEY : NO_KEY;
  }

  private settle({ command, id: wireId }: ChildMessage, session: Session): void {
    const id = Number(wireId);
    const call = this.ledger.open.get(id);
    if (!call || call.acked) {
      if (id === HEARTBEAT_ID) this.answered();
      else if (!(id < 0) && !this.ledger.hasFailed(id)) this.warnOfOrder();
      return;
    }
    this.heartbeats!.saw(id);
    if (command === 'ack') return this.ack(call, session);
    const reason = session.lastError;
    if (reason !== undefined) {
      // The next tuple would be blamed for an exit that this one caused.
      this.suspect = true;
      this.regulate();
      if (!this.options.autoAck) this.heartbeats!.send(this.lastId);
    }
    const message = `the child failed the tuple${reason === undefined ? '.' : `: ${reason.trim()}`}`;
    this.ledger.fail(call, this.error('CHILD_FAILED_TUPLE', message, call));
  }

  private ack(call: ShellCall, session: Session): void {
    session.lastError = undefined;
    this.lastAcked = call;
    this.supervisor.progressed();
    this.ledger.ack(call);
  }

  private answered(): void {
    const { heartbeats } = this;
    const { session } = this.supervisor;
    if (!heartbeats || !session) return;
    const id = heartbeats.answered();
    this.afterwork.passed(id);
    const call = this.options.autoAck ? this.ledger.open.get(id) : undefined;
    if (call && !call.acked) this.ack(call, session);
    this.trust();
    if (this.ending && id >= this.lastId) this.supervisor.finish(EXIT_GRACE);
  }

  private trust(): void {
    if (!this.suspect) return;
    this.suspect = false;
    if (this.supervisor.session) this.supervisor.session.lastError = undefined;
    this.regulate();
  }

  private pulse(session: Session): boolean {
    const heartbeats = this.heartbeats!;
    this.trust();
    if (session.announced || heartbeats.ignored) this.afterwork.pulse(session.heard);
    if (this.ending && heartbeats.ignored) this.supervisor.finish();
    const owed = this.ledger.open.size > 0 || heartbeats.overdue;
    heartbeats.pulse(this.lastId);
    return owed;
  }

  private readonly aborted = (call: ShellCall, reason: unknown): void => {
    if (!isStormError(reason) || reason.code !== 'TIMEOUT') return;
    const { flow } = this.scope;
    flow.turn(() => this.ledger.fail(call, reason));
    if (this.heartbeats && this.heartbeats.passed < call.id) {
      this.supervisor.replace('CHILD_HUNG', `hung on ${show(call.job!.value)}.`);
    } else if (!this.lastAcked) {
      this.supervisor.warnOnce(
        'acks',
        'the child is alive, but has acked nothing. If it never does, set autoAck.',
      );
    }
  };

  /** Every tuple is acked, but a child that acks first may still be at work, and need its stdin. */
  private drain(): void {
    this.ticker.stop();
    const { heartbeats } = this;
    if (!this.started) return this.out.end();
    this.ending = true;
    if (!heartbeats?.send(this.lastId)) this.supervisor.finish();
  }

  private refuseFlood(call: ShellCall): void {
    const message = `the child emitted over ${MAX_OUTPUTS} tuples from one input, all of which must wait in memory for its ack. Send it smaller inputs.`;
    const details = { component: this.posting.name, value: call.job!.value, permanent: true };
    this.ledger.fail(call, new StormError('TOO_MANY_OUTPUTS', message, details));
  }

  private warnOfOrder(): void {
    this.supervisor.warnOnce(
      'order',
      'the child used a tuple that was not open, such as one that it had acked. The ack stands and the outputs are delivered, but a crash can lose them: emit first, then ack or fail once.',
    );
  }

  private error(code: string, message: string, call?: ShellCall): StormError {
    return new StormError(code, message, { component: this.posting.name, value: call?.job!.value });
  }
}
