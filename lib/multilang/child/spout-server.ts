import { Call, Runner } from '../../bolt/runner.ts';
import { messageOf, show } from '../../errors/show.ts';
import { isStormError, StormError } from '../../errors/storm-error.ts';
import { Roster } from '../../key/roster.ts';
import type { SpoutSource } from '../../spout/readers.ts';
import { Spout, type SpoutOptions } from '../../spout/spout.ts';
import { toPolicy, type DeadLetter, type ReplayOptions } from '../../tuple/policy.ts';
import type { SpoutCommand } from '../protocol.ts';
import { Queue } from '../queue.ts';
import type { Parent } from './parent.ts';
import { address, Serving, wrongRole } from './serving.ts';

export interface ServeSpoutOptions<T>
  extends Omit<SpoutOptions<T>, 'volatile'>, Pick<ReplayOptions<T>, 'backoff' | 'deadLetter'> {
  /** How often a value that the parent fails is emitted again. Default: until it is acked. */
  readonly retries?: number;
}

/** The most that one `next` emits. Storm checks its own limits only between them. */
const BURST = 100;

/**
 * Gives a source's values to the parent, until its input ends. A Storm worker dies with its child,
 * so a source that has ended stays idle there; rxstorm's host takes an exit as the source's end.
 */
export function runSpout<T>(
  parent: Parent,
  source: SpoutSource<T>,
  options: ServeSpoutOptions<T> = {},
  onStopSignal?: (stop: () => void) => void,
): Promise<void> {
  const { retries = Infinity, backoff, deadLetter, ...spoutOptions } = options;
  const policy = toPolicy<T>({
    retries,
    backoff,
    timeout: Infinity,
    deadLetter: deadLetter ?? refuseToDrop,
  });
  const serving = new Serving(parent, policy);
  const { scope } = serving;
  const unsent = new Queue<{ readonly value: T; readonly call: Call<never> }>();
  const unacked = new Roster<string, Call<never>>();
  let lastId = 0;
  let finished = false;

  const attempt = (value: T): Call<never> => {
    const call = new Call<never>();
    unsent.add({ value, call });
    return call;
  };
  const end = (): void => void (finished = true);
  const runner = new Runner<T, never>(
    scope,
    'serveSpout',
    Infinity,
    { attempt },
    { push() {}, end },
  );
  const limit = parent.handshake.conf['topology.max.spout.pending'];
  const maxPending = spoutOptions.maxPending ?? (Number(limit) > 0 ? Number(limit) : undefined);
  const spout = new Spout(scope, { ...spoutOptions, maxPending }, runner);

  const emitSome = (): void => {
    for (let count = Math.min(unsent.size, BURST); count > 0; count--) {
      const { value, call } = unsent.shift()!;
      const id = String(++lastId);
      try {
        const [stream, fields] = address(parent, value);
        parent.emitRoot(fields, id, stream);
        unacked.set(id, call);
      } catch (error) {
        call.fail(error);
      }
    }
  };
  const settle = ({ command, id, final }: SpoutCommand): void => {
    const call = unacked.get(id as string);
    unacked.delete(id as string);
    if (command === 'ack') return call?.succeed([]);
    const code = final ? 'DEAD_LETTERED' : 'PARENT_FAILED_TUPLE';
    call?.fail(new StormError(code, 'the topology failed the tuple.', { permanent: final }));
  };

  spout.setActive(false);
  spout.start(source);
  onStopSignal?.(serving.stop);
  parent.listen({
    command(message): void {
      const { command } = message;
      if (command === 'ack' || command === 'fail') settle(message);
      else spout.setActive(command !== 'deactivate');
      if (command === 'next') emitSome();
      parent.sync();
      if (finished && parent.isOwnHost) serving.stop();
    },
    tuple: () => scope.fail(wrongRole('serveSpout', 'bolt', 'serveBolt')),
    end: (error) => (error === undefined ? serving.stop() : scope.fail(error)),
  });
  return serving.over;
}

/** A value may be forgotten only if the parent has set it aside. */
function refuseToDrop({ input, error }: DeadLetter): void {
  if (isStormError(error) && error.code === 'DEAD_LETTERED') return;
  throw new Error(
    `there is none, and ${show(input)} cannot be delivered: ${messageOf(error)} Give serveSpout a deadLetter to set such values aside.`,
    { cause: error },
  );
}
