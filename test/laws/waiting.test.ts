// Laws 2, 5 and 6, in time: who waits for a retry, and which waits count toward a timeout.
import assert from 'node:assert/strict';
import { describe, test } from 'vitest';
import { checkFinished, keepsKey } from './support/laws.js';
import { inPipe, observe, onOneThread, onSimulatedWorkers } from './support/placements.js';
import { forAll, PATIENCE } from './support/property.js';
import { scenarios } from './support/scenarios.js';

const BACKOFF = 5000;
const kinds = ['execute', 'executeAsync', 'perTuple', 'perTupleAsync', 'stateful', 'hand'];

/** One bolt whose retries wait far longer than all the work takes, with room for every tree. */
function withLongBackoff({ spouts, bolts: [bolt], ...rest }) {
  const stages = [{ ...bolt.stages[0], flaky: true, hangs: false }];
  return {
    ...rest,
    backoff: BACKOFF,
    spouts: spouts.map((spout) => ({ ...spout, maxPending: 1000 })),
    bolts: [{ ...bolt, stages }],
  };
}

describe.each([inPipe, onOneThread, onSimulatedWorkers(2)])('$name', (placement) => {
  test('a retry holds up only its key', { timeout: PATIENCE }, () => {
    const options = { kinds, poison: true, slow: true, ...placement.limits };
    return forAll(12, { scenario: scenarios(options).map(withLongBackoff) }, async (drawn) => {
      const evidence = await observe(placement, drawn.scenario, async (start, journal) => {
        const run = await start();
        const marker = setTimeout(() => journal.log('backoff'), BACKOFF - 1);
        await run.done;
        clearTimeout(marker);
      });
      checkFinished(evidence);
      const { calls, dead } = evidence.expected;
      const all = new Map([...calls, ...dead.map((facts) => [facts.call, facts])]);
      const laneOf = ({ call, task }) =>
        keepsKey(all.get(call)) ? `${task} ${all.get(call).value.key}` : call;
      const held = new Set(evidence.of('fail').map(laneOf));
      const firstRetry = evidence.of('backoff')[0]?.at ?? Infinity;
      for (const event of evidence.of('done').filter(({ at }) => at > firstRetry)) {
        assert(held.has(laneOf(event)), `law 5, ${event.call} waited for another key's retry`);
      }
    });
  });
});

/** One serial task whose queue takes many times the timeout, though no single call does. */
function withLongQueue({ spouts, bolts: [bolt], ...rest }) {
  const stages = [{ ...bolt.stages[0], wait: 5, concurrency: 1, size: 1 }];
  return {
    ...rest,
    timeout: 7,
    spouts: spouts.map((spout) => ({ ...spout, maxPending: 1000, gap: 0 })),
    bolts: [{ ...bolt, tasks: 1, executors: 1, stages }],
  };
}

describe.each([inPipe, onOneThread, onSimulatedWorkers(2)])('$name', (placement) => {
  for (const kind of ['executeAsync', 'perTupleAsync', 'batchAsync', 'handSerial']) {
    test(`time in the queue of ${kind} does not count as work`, { timeout: PATIENCE }, () => {
      const options = { kinds: [kind], faults: false, slow: true, ...placement.limits };
      return forAll(2, { scenario: scenarios(options).map(withLongQueue) }, async (drawn) =>
        checkFinished(await observe(placement, drawn.scenario)),
      );
    });
  }
});
