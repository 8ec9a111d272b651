import { firstValueFrom, timer, type Observable } from 'rxjs';
import { StormError } from '../errors/storm-error.ts';
import type { Graph } from '../graph/graph.ts';
import type { Caller } from './cluster.ts';

export type AskAll = <R>(ask: (call: Caller) => Observable<R>) => Observable<R[]>;

const POLL = 2;
const SLOWEST_POLL = 100;
/** How long tuples may stand still where timeouts are off. */
const LONGEST_WAIT = 300_000;

/**
 * Waits, with the spouts held, until no tuple is left on any worker or between two. One look cannot
 * show that, since a tuple may pass from a worker not yet asked to one that has answered; two in a
 * row with no traffic between them can.
 */
export async function bringToRest(
  graph: Graph,
  all: AskAll,
  running: () => boolean,
): Promise<void> {
  const patience = Math.min(
    LONGEST_WAIT,
    Math.max(...graph.components.map(({ config }) => config.timeout ?? 30_000)),
  );
  let before = '';
  let changedAt = Date.now();
  for (let pause = POLL; running(); pause = Math.min(SLOWEST_POLL, pause * 1.2)) {
    const answers = await firstValueFrom(
      all((call) => call('activity')),
      { defaultValue: undefined },
    );
    if (!answers || !running()) break;
    const busy = [...new Set(answers.flatMap((answer) => answer.busy))];
    const now = JSON.stringify(answers);
    if (now !== before) changedAt = Date.now();
    else if (busy.length === 0) return;
    else if (Date.now() - changedAt > patience) {
      const message = `tuples in ${busy.join(', ')} have not moved for ${patience} ms, so the tasks cannot be moved. The run goes on as it was.`;
      throw new StormError('CANNOT_REBALANCE', message, { component: graph.name });
    }
    before = now;
    await firstValueFrom(timer(pause));
  }
  throw new StormError(
    'NOT_RUNNING',
    'the run ended, or lost a worker, before it could be rebalanced.',
    { component: graph.name },
  );
}
