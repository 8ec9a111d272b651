import assert from 'node:assert/strict';
import fc from 'fast-check';
import { describe, test } from 'vitest';
import * as laws from './laws.js';
import { BY_HAND, STOCK } from './logic.js';
import { model } from './model.js';
import { observe, reached } from './placements.js';
import { forAll, PATIENCE } from './property.js';
import { scenarios } from './scenarios.js';

export const share = fc.integer({ min: 0, max: 90 }).map((percent) => percent / 100);
export const callsIn = (scenario) => model(scenario).calls.size;

/** Gives the function that states a property of scenarios, and of `more` that is drawn with them. */
export function lawsUnder({ name: where, limits }, runs) {
  return (name, options, more, holds) =>
    test(name, { timeout: PATIENCE }, () =>
      forAll(
        runs,
        { scenario: scenarios({ ...options, ...limits }), ...more },
        holds,
        where + name,
      ),
    );
}

/** The suite that runs under every placement, with `runs` cases for each property. */
export function lawSuite(placement, runs) {
  const { limits } = placement;
  const law = lawsUnder(placement, runs);
  const finishes = async ({ scenario }) => laws.checkFinished(await observe(placement, scenario));

  describe(placement.name, () => {
    law('a slow, healthy run finishes and replays nothing', { faults: false }, {}, finishes);

    law('passing faults lose, repeat and reorder nothing', {}, {}, finishes);

    law('a bad tuple hurts only its own tree', { poison: true }, {}, finishes);

    law(
      'with no deadLetter, a bad tuple errors the stream and stays unacked',
      { poison: true, deadLetter: ['none'], lateFailures: false },
      {},
      async ({ scenario }) => {
        const evidence = await observe(placement, scenario);
        if (evidence.expected.dead.length === 0) return laws.checkFinished(evidence);
        assert.equal(evidence.outcome.error?.code, 'TUPLE_FAILED', evidence.outcome.error);
        laws.checkSafety(evidence);
      },
    );

    law("from: 'root' applies each value at least once", { from: 'root' }, {}, async (drawn) => {
      const evidence = await observe(placement, drawn.scenario);
      assert.ifError(evidence.outcome.error);
      const settled = evidence.of('ack', 'nack').map(({ root }) => root);
      laws.assertSame(settled, evidence.expected.roots, 'law 1, each value is settled once');
      // Law 7: stock operators may hold a failed tree open until after the end of input.
      const holds = [...evidence.stages.values()].some(({ kind }) =>
        [...STOCK, ...BY_HAND].includes(kind),
      );
      const failed = new Set(evidence.of('nack').map(({ root }) => root));
      assert(holds || failed.size === 0, `law 3, passing faults failed ${[...failed].join(', ')}`);
      const dead = evidence.of('dead').flatMap(({ roots }) => roots);
      laws.assertIncludes(dead, [...failed], 'law 1, failed with no dead letter');
      evidence.byType.delete('nack');
      evidence.expected = model(drawn.scenario);
      laws.checkAcks(evidence);
      laws.checkReleased(evidence);
    });

    law(
      'a run that is cut short acks no open tree and releases everything',
      { poison: true },
      { after: share, midTurn: fc.boolean() },
      async ({ scenario, after, midTurn }) => {
        const calls = after * callsIn(scenario);
        const evidence = await observe(placement, scenario, async (start, journal) => {
          const run = await start();
          if (midTurn) journal.onLog = () => journal.progress > calls && run.kill();
          await reached(run, journal, midTurn ? Infinity : calls);
          await run.kill();
        });
        assert.ifError(evidence.outcome.error);
        laws.checkSafety(evidence);
      },
    );

    if (limits.chain) return;

    law(
      'a run that is stopped finishes all that it has read',
      { poison: true, forms: ['array', 'generator', 'asyncGenerator'] },
      { after: share },
      async ({ scenario, after }) => {
        const evidence = await observe(placement, scenario, async (start, journal) => {
          const run = await start();
          await reached(run, journal, after * callsIn(scenario));
          await run.stop();
        });
        assert.ifError(evidence.outcome.error);
        const roots = (...types) => evidence.of(...types).map(({ root }) => root);
        laws.assertSame(roots('ack', 'nack'), roots('read'), 'law 1, values that were read');
        laws.checkSafety(evidence);
      },
    );
  });
}
