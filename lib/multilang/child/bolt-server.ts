import { StormError } from '../../errors/storm-error.ts';
import { SOURCE, END, WAIT, type Feed, type Read, type Reader } from '../../spout/source.ts';
import { Spout } from '../../spout/spout.ts';
import type { Bolt } from '../../tuple/bolt.ts';
import { NO_KEY, type Key } from '../../key/key.ts';
import { toPolicy, type ReplayOptions } from '../../tuple/policy.ts';
import type { Sink } from '../../tuple/sink.ts';
import { connect, refusePlain, stageOutput } from '../../tuple/stage.ts';
import { PLAIN, type Tree } from '../../tuple/tree.ts';
import type { Tuple } from '../../tuple/tuple.ts';
import { MESSAGE_TIMEOUT, type WireTuple } from '../protocol.ts';
import { Queue } from '../queue.ts';
import type { Parent } from './parent.ts';
import { address, LAST_CALL, Serving, wrongRole } from './serving.ts';
import { TupleDecoder } from './tuple-decoder.ts';

export interface ServeBoltOptions extends Pick<ReplayOptions, 'backoff' | 'timeout'> {
  /** Further attempts in this process before a tuple is failed to the parent. Default 0. */
  readonly retries?: number;
  /** How many tuples the bolt may have at once. Default 10,000. */
  readonly maxPending?: number;
  /** Accepts that a crash loses the bolt's state, though the parent has had its tuples acked. */
  readonly volatile?: boolean;
}

/** With this many tuples waiting for the bolt, stdin is no longer read. */
const MAX_WAITING = 10_000;
/** Milliseconds without input after which the parent is taken to wait for acks. */
const LULL = 1000;

/** Runs a bolt on the parent's tuples, until they end. */
export function runBolt<In, Out>(
  parent: Parent,
  bolt: Bolt<In, Out>,
  options: ServeBoltOptions = {},
): Promise<void> {
  const { conf } = parent.handshake;
  const seconds = conf['topology.enable.message.timeouts'] === false ? null : conf[MESSAGE_TIMEOUT];
  const { retries = 0, backoff, maxPending = 10_000 } = options;
  const { timeout = typeof seconds === 'number' ? seconds * 1000 : Infinity } = options;
  // What is out of retries here is failed to the parent, whose spout has it still.
  const serving = new Serving(parent, toPolicy({ retries, backoff, timeout, deadLetter() {} }));
  const { scope } = serving;
  const inbox = new Inbox(parent, serving);
  let spout: Spout<unknown> | undefined;
  const input = stageOutput<In, Tuple<In>>('serveBolt', (out, inner) => {
    const unsafe = !options.volatile && inner.task.host.keepsakes.find((kept) => !kept.volatile);
    if (unsafe) return inner.fail(volatileState(unsafe.name));
    spout = new Spout<unknown>(
      inner,
      { maxPending },
      {
        push: (value, tree) => out.push(value as In, tree, inbox.key),
        end: () => out.end(),
      },
    );
    spout.start({ [SOURCE]: true, name: 'serveBolt', open: (feed) => inbox.open(feed) });
  });
  const anchorsOf = (tree: Tree): string[] =>
    (tree.parents ? [...tree.tops()] : [tree])
      .filter((top) => top.owner === spout)
      .map((top) => top.receipt as string);
  const output: Sink<unknown> = {
    push(value, tree): void {
      if (tree === PLAIN) return refusePlain(scope, 'serveBolt', value);
      // A tuple that is going to be failed will be replayed, with all its outputs.
      if (tree.failure && tree.owner === spout) return;
      const anchors = tree.owner === spout ? [tree.receipt as string] : anchorsOf(tree);
      try {
        const [stream, fields] = address(parent, value);
        parent.emit(fields, anchors, stream);
      } catch (error) {
        if (anchors.length === 0) parent.reportError(error);
        tree.fail({ error, input: value, bolt: scope.task.context.component, restart: false });
      }
    },
    // The last tuple is acked only as the call that brought this end returns.
    end: () => queueMicrotask(serving.stop),
  };
  connect(bolt(input), output, scope);
  if (!scope.lifetime.closed) inbox.listen();
  return serving.over;
}

function volatileState(holder: string): StormError {
  const message = `it acks the parent's tuples, but ${holder} keeps state only in memory, which a crash would lose for good. Keep that state in the parent's topology or in a database, or accept that with { volatile: true } on either.`;
  return new StormError('VOLATILE_STATE', message, { component: 'serveBolt' });
}

/** The parent's tuples as a spout's source, so that a tuple is acked when its whole tree is done. */
class Inbox implements Reader<unknown> {
  receipt: string | undefined;
  /** That of the value that `read` returned. */
  key: Key = NO_KEY;
  private readonly parent: Parent;
  private readonly serving: Serving;
  private readonly decoder: TupleDecoder;
  private readonly waiting = new Queue<WireTuple>();
  private feed: Feed | undefined;
  private fresh = false;
  private lull = false;
  /** Runs from the end of the input. */
  private deadline: NodeJS.Timeout | undefined;

  constructor(parent: Parent, serving: Serving) {
    this.parent = parent;
    this.serving = serving;
    this.decoder = new TupleDecoder(parent.handshake);
  }

  open(feed: Feed): this {
    this.feed = feed;
    return this;
  }

  listen(): void {
    const { parent, serving, waiting } = this;
    const watch = setInterval(() => {
      this.setLull(!this.fresh);
      this.fresh = false;
    }, LULL);
    serving.scope.lifetime.add(() => {
      clearInterval(watch);
      clearTimeout(this.deadline);
    });
    parent.listen({
      tuple: (tuple) => {
        this.fresh = true;
        if (this.lull) this.setLull(false);
        waiting.add(tuple);
        this.feed?.wake();
        if (waiting.size >= MAX_WAITING) parent.setPaused(true);
      },
      command: () => serving.scope.fail(wrongRole('serveBolt', 'spout', 'serveSpout')),
      end: (error) => {
        if (error !== undefined) return serving.scope.fail(error);
        this.deadline = setTimeout(serving.stop, LAST_CALL);
        this.feed?.wake();
      },
    });
  }

  read(): Read<unknown> {
    const { waiting, parent } = this;
    for (let tuple = waiting.shift(); tuple; tuple = waiting.shift()) {
      if (waiting.size === MAX_WAITING / 2) parent.setPaused(false);
      this.receipt = tuple.id;
      try {
        const value = this.decoder.value(tuple);
        this.key = this.decoder.key(tuple);
        return value;
      } catch (error) {
        this.settle(tuple.id, { error });
      }
    }
    return this.deadline ? END : WAIT;
  }

  settle(id: unknown, failure: { readonly error: unknown } | undefined): void {
    const { parent } = this;
    if (failure) {
      parent.reportError(failure.error);
      parent.fail(id as string);
    } else {
      parent.ack(id as string);
    }
    if (!parent.gone) this.deadline?.refresh();
  }

  /** A `batch` flushes early while its spout waits for it, which from here looks like a lull. */
  private setLull(lull: boolean): void {
    const { flow } = this.serving.scope;
    flow.stalled += Number(lull) - Number(this.lull);
    this.lull = lull;
    if (lull) flow.turn();
  }
}
