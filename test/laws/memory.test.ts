// Law 4. The suite bounds the open trees; this shows that nothing keeps the finished ones.
import assert from 'node:assert/strict';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { describe, test } from 'vitest';
import { inVirtualTime } from 'rxstorm/testing';
import { Journal } from './support/journal.js';
import { inPipe, onOneThread, onSimulatedWorkers, pause } from './support/placements.js';
import { forAll, PATIENCE } from './support/property.js';
import { KINDS, scenarios, without } from './support/scenarios.js';

setFlagsFromString('--expose-gc');
const collectGarbage = runInNewContext('gc');

const COUNT = 150;
/** A stage may remember its last value, as RxJS's own operators do. */
const REMEMBERED = 15;

describe.each([inPipe, onOneThread, onSimulatedWorkers(2)])('$name', (placement) => {
  test('an open run keeps none of the values that it has finished', { timeout: PATIENCE }, () => {
    const kinds = without(KINDS, 'bufferCount');
    const scenario = scenarios({ kinds, poison: true, slow: true, ...placement.limits });
    return forAll(2, { scenario }, (drawn) =>
      inVirtualTime(async () => {
        const spouts = drawn.scenario.spouts.map((spout, index) => ({
          ...spout,
          ...(index === 0 ? { form: 'unending', count: COUNT } : { form: 'array', count: 0 }),
        }));
        const values = [];
        let settled = 0;
        const journal = new Journal();
        journal.watch = (value) => values.push(new WeakRef(value));
        journal.onLog = (type) => (settled += Number(type === 'ack' || type === 'nack'));
        const run = placement.start({ ...drawn.scenario, spouts }, journal);
        while (settled < COUNT) await Promise.race([pause(20), run.done]);
        await pause(20);
        collectGarbage();
        const kept = values.filter((value) => value.deref()).length;
        await run.kill();
        assert.equal(values.length, COUNT);
        assert(
          kept <= REMEMBERED,
          `law 4, ${kept} of ${COUNT} finished values are still in memory`,
        );
      }),
    );
  });
});
