// Laws 8 and 9: the run is rebalanced, killed, or loses a worker, at generated points.
import assert from 'node:assert/strict';
import fc from 'fast-check';
import { memoryStore } from 'rxstorm/testing';
import { describe, test } from 'vitest';
import { readRecords } from '../../../lib/runtime/records.ts';
import * as laws from './laws.js';
import * as logic from './logic.js';
import { observe, pause, reached } from './placements.js';
import { KINDS, without } from './scenarios.js';
import { callsIn, lawsUnder, share } from './suite.js';

const workers = fc.integer({ min: 1, max: 3 });
const counts = fc.array(fc.integer({ min: 1, max: 4 }), { minLength: 6, maxLength: 6 });
const steps = (step, maxLength) =>
  fc
    .array(fc.record({ after: share, ...step }), { minLength: 1, maxLength })
    .map((list) => list.toSorted((a, b) => a.after - b.after));

/** What `perTask` holds cannot be moved or saved, and `bufferCount` never comes to rest. */
const MOVABLE = without(KINDS, 'perTask', 'bufferCount');

export function rebalanceLaws(placement, runs) {
  describe(`${placement.name}, rebalanced`, () => {
    let moved = 0;
    lawsUnder(placement, runs)(
      'a rebalance changes no result',
      {
        kinds: MOVABLE,
        forms: ['array', 'timeline', 'input', 'generator'],
        poison: true,
        slow: true,
      },
      { changes: steps({ workers, counts }, 2) },
      async ({ scenario, changes }) => {
        const components = [...scenario.spouts, ...scenario.bolts];
        const rooted = scenario.spouts.some(({ form }) => form === 'generator');
        const evidence = await observe(placement, scenario, async (start, journal) => {
          const run = await start();
          for (const { after, workers, counts } of changes) {
            await reached(run, journal, (after * callsIn(scenario)) / 2);
            const executors = Object.fromEntries(
              components.map(({ id, tasks }, index) => [id, Math.min(tasks, counts[index])]),
            );
            const shrinks = workers < run.plan.workers.length;
            try {
              await run.rebalance({ workers, executors });
              assert.equal(run.plan.workers.length, workers);
              moved++;
            } catch (error) {
              const ended = error.code === 'NOT_RUNNING' && run.status !== 'active';
              // It gives up on tuples that stand still for a whole timeout, and on moving a generator.
              const stuck = /have not moved/.test(error.message) && !placement.limits.realTime;
              const refused = error.code === 'CANNOT_REBALANCE' && (stuck || (rooted && shrinks));
              if (!ended && !refused) throw error;
            }
          }
          await run.done;
        });
        laws.checkFinished(evidence);
      },
    );
    test('some of those runs were rebalanced', () => assert(moved > 0));
  });
}

/** A store that takes a moment to commit, and logs which calls each commit makes durable. */
function watched(store, journal, seen) {
  const logged = new Set();
  return {
    open: () => store.open(),
    close: () => store.close(),
    async load() {
      const records = [...(await store.load())];
      seen.resumedTuples += snapshotOf(records).tuples.length;
      return records;
    },
    async commit(changes) {
      await store.commit(changes);
      const stored = (await cellsIn(store)).flatMap(({ applied }) => applied);
      const calls = stored.filter((call) => !logged.has(call) && logged.add(call));
      await pause(calls.length % 3);
      journal.log('commit', { calls });
    },
  };
}

/** What a new run of the same topology would be given. */
function snapshotOf(records) {
  const manifest = new Map(records).get('manifest');
  return manifest ? readRecords(records, manifest).snapshot : { state: [], tuples: [] };
}

async function cellsIn(store) {
  const { state } = snapshotOf([...(await store.load())]);
  return state.flatMap(({ states }) => states.flatMap((saved) => saved?.[0] ?? []));
}

/** Other task counts, for the bolts whose results and state do not depend on theirs. */
function resized(scenario, counts) {
  const bolts = scenario.bolts.map((bolt, index) => {
    const by = (...names) => bolt.inputs.map(({ grouping }) => names.includes(grouping));
    const keeps = bolt.stages.some(({ kind }) => kind === 'stateful');
    const free = keeps ? by('fields').every(Boolean) : !by('all', 'custom').some(Boolean);
    return free ? { ...bolt, tasks: counts[index], executors: counts[index] } : bolt;
  });
  return { ...scenario, bolts };
}

export function crashLaws(placement, runs, withStore) {
  const { onWorkers, canCrash } = placement;
  describe(`${placement.name}, with checkpoints`, () => {
    const seen = { resumedTuples: 0 };
    const options = {
      kinds: without(KINDS, 'perTask'),
      forms: ['array', 'timeline'],
      checkpointed: true,
      poison: true,
      lateFailures: false,
      slow: true,
    };
    const more = canCrash ? ['death', 'death', 'rebalance'] : [];
    const event = fc.constantFrom('kill', 'kill', 'stop', ...more);
    lawsUnder(placement, runs)(
      'a crash does not change state',
      options,
      { crashes: steps({ workers, counts, event }, onWorkers && !canCrash ? 1 : 3) },
      ({ scenario, crashes }) =>
        withStore(async (store) => {
          const evidence = await observe(placement, scenario, async (start, journal) => {
            const durable = { store: watched(store, journal, seen), checkpointInterval: 2 };
            const rebalances = [];
            let run = await start(scenario, durable);
            for (const { after, workers, counts, event } of crashes) {
              await reached(run, journal, after * callsIn(scenario));
              if (event === 'death') run.threads.crash(counts[0]);
              // It is not awaited, so the next event may strike in the middle of it.
              if (event === 'rebalance' && scenario.timeout < Infinity) {
                rebalances.push(run.rebalance({ workers }).catch(({ code }) => code));
                await pause(counts[0] * counts[1] * 3);
              }
              if (event !== 'kill' && event !== 'stop') continue;
              await run[event]();
              run = await start(resized(scenario, counts), {
                ...durable,
                ...(onWorkers && { workers }),
              });
            }
            await run.done;
            const outcomes = [undefined, 'NOT_RUNNING', 'CANNOT_REBALANCE'];
            laws.assertIncludes(outcomes, await Promise.all(rebalances), 'law 8, a rebalance gave');
          });
          assert.ifError(evidence.outcome.error);
          await store.open();
          const cells = await cellsIn(store);
          await store.close();
          checkStored(evidence, cells);
          checkAtLeastOnce(evidence);
          checkAcksFollowCommits(evidence);
        }),
    );
    if (placement.limits.realTime) return;
    test('some of those runs resumed with unfinished tuples', () => assert(seen.resumedTuples > 0));
  });
}

/** Law 2 where each recovery brings the bad tuple back. */
export function lethalLaws(placement, runs) {
  describe(`${placement.name}, with checkpoints`, () => {
    let convicted = 0;
    const check = async (scenario, checkpointInterval) => {
      const store = memoryStore();
      const evidence = await observe(placement, scenario, async (start) => {
        await (
          await start(scenario, { store, checkpointInterval })
        ).done;
      });
      assert.ifError(evidence.outcome.error);
      await store.open();
      checkStored(evidence, await cellsIn(store));
      checkAtLeastOnce(evidence);
      for (const { code, attempts, root, roots } of evidence.of('dead')) {
        assert.deepEqual([code, attempts], ['WORKER_DIED', scenario.retries + 1]);
        // Only the checkpoint from before the first death may have a tuple without its root.
        if (checkpointInterval === Infinity)
          assert.match(String(roots[0]), /^s\d+:\d+$/, `law 2, the letter for ${root} has no root`);
        convicted++;
      }
    };
    lawsUnder(placement, runs)(
      'a tuple that kills its worker is dead-lettered, and no other',
      {
        kinds: ['execute', 'executeAsync', 'perTupleAsync', 'stateful', 'batch', 'handSerial'],
        forms: ['array', 'timeline', 'input'],
        checkpointed: true,
        poison: true,
        lethal: true,
        faults: false,
      },
      { checkpointInterval: fc.constantFrom(2, 1000, Infinity) },
      ({ scenario, checkpointInterval }) => check(scenario, checkpointInterval),
    );
    test('culprits on several workers keep their roots, and do not add up to maxRestarts', async () => {
      const scenario = { ...slowTail('shuffle'), checkpointed: true, lethal: true, retries: 6 };
      scenario.spouts[0].count = 48;
      await check(scenario, Infinity);
    });
    test('some of those runs had such a tuple', () => assert(convicted > 0));
  });
}

const statefulCalls = ({ expected }) =>
  [...expected.calls.values()].filter(({ stage }) => stage.kind === 'stateful');

function checkStored(evidence, cells) {
  const { scenario, expected } = evidence;
  const due = statefulCalls(evidence).map(({ call }) => call);
  laws.assertSame(
    cells.flatMap(({ applied }) => applied),
    due,
    'law 9, the stored state',
  );
  const homes = new Map();
  for (const cell of cells) {
    const latest = new Map();
    for (const facts of cell.applied.map((call) => expected.calls.get(call))) {
      const { call, bolt, stage, value } = facts;
      if (logic.edgeOf(bolt, value).grouping !== 'fields') continue;
      const name = `key ${value.key} of ${stage.id}`;
      assert.equal(homes.get(name) ?? cell, cell, `law 9, the state of ${name} is in two places`);
      homes.set(name, cell);
      const spout = scenario.spouts.find(({ id }) => id === value.from);
      if (!spout || !laws.keepsOrder(facts)) continue;
      const index = Number(value.root.split(':')[1]);
      const sender = `${spout.id} ${index % spout.tasks}`;
      assert(index >= (latest.get(sender) ?? 0), `law 5, ${call} was overtaken across a crash`);
      latest.set(sender, index);
    }
  }
}

function checkAtLeastOnce(evidence) {
  const { calls, outputs, dead } = evidence.expected;
  const same = (type, field, expected, what) => {
    const actual = new Set(evidence.of(type).map((event) => event[field]));
    laws.assertSame(actual, new Set(expected), `law 1, ${what} after a crash`);
  };
  same('done', 'call', calls.keys(), 'the calls');
  same(
    'out',
    'id',
    outputs.map(({ id }) => id),
    'the outputs',
  );
  same(
    'dead',
    'input',
    dead.map(({ value }) => value.id),
    'the dead letters',
  );
  assert.equal(evidence.outcome.timers ?? 0, 0, 'law 7, timers are left');
}

function checkAcksFollowCommits(evidence) {
  const fed = laws.groupBy(
    statefulCalls(evidence).map(({ call }) => call),
    laws.rootIn,
  );
  const stored = new Set();
  for (const { type, calls, root } of evidence.events) {
    if (type === 'commit') for (const call of calls) stored.add(call);
    if (type !== 'ack') continue;
    laws.assertIncludes(stored, fed.get(root) ?? [], `law 9, ${root} was acked ahead of its state`);
  }
}

/** Its first bolt has ended long before the second, which has bad tuples, is done. */
function slowTail(grouping) {
  const bolt = (id, from, tasks, stage) => ({
    id,
    inputs: [{ from, stream: 'default', grouping }],
    tasks,
    executors: tasks,
    stages: [{ id: `${id}.0`, concurrency: 1, ...stage }],
  });
  return {
    salt: 1,
    keys: 6,
    keyForm: 'number',
    retries: 2,
    backoff: 20,
    timeout: 1000,
    from: 'failure',
    deadLetter: 'sync',
    spouts: [{ id: 's0', form: 'input', count: 24, tasks: 1, maxPending: 1000, gap: 0 }],
    bolts: [
      bolt('b0', 's0', 1, { kind: 'execute', wait: 0 }),
      bolt('b1', 'b0', 3, { kind: 'executeAsync', wait: 100, poisoned: true }),
    ],
  };
}

/** With no store, a death either costs only repeats of stateless work, or ends the run. */
export function deathLaws(placement, runs) {
  const law = lawsUnder(placement, runs);
  const deaths = { deaths: steps({ which: fc.nat(2), delay: fc.constantFrom(0, 0, 30, 60) }, 3) };
  const play = (scenario, list) =>
    observe(placement, scenario, async (start, journal) => {
      const run = await start();
      for (const { after, which, delay = 0 } of list) {
        await reached(run, journal, 1 + after * callsIn(scenario));
        if (delay > 0) await pause(delay);
        if (['active', 'recovering'].includes(run.status)) run.threads.crash(which);
      }
      await run.done;
    });
  const checkSurvived = (evidence) => {
    assert.ifError(evidence.outcome.error);
    const settled = evidence.of('ack', 'nack').map(({ root }) => root);
    laws.assertSame(settled, evidence.expected.roots, 'law 1, each value is settled once');
    laws.checkAcks(evidence);
    laws.assertIncludes(
      evidence.of('dead').flatMap(({ roots }) => roots),
      evidence.of('nack').map(({ root }) => root),
      'law 1, failed with no dead letter',
    );
    checkAtLeastOnce(evidence);
    const applied = evidence.of('done').filter((event) => event.applied !== undefined);
    const due = statefulCalls(evidence).map(({ call }) => call);
    laws.assertSame(
      applied.map(({ call }) => call),
      due,
      'law 3, state after a death',
    );
  };
  describe(`${placement.name}, when one dies`, () => {
    law(
      'stateless work goes on, and the innocent are not dead-lettered',
      {
        kinds: without(KINDS, 'perTask', 'stateful'),
        forms: ['input'],
        lateFailures: false,
        poison: true,
      },
      deaths,
      async (drawn) => checkSurvived(await play(drawn.scenario, drawn.deaths)),
    );
    test('a death after the end of input has passed it gives each value its true verdict', async () => {
      for (const grouping of ['shuffle', 'fields'])
        for (const which of [0, 1, 2])
          for (const after of [0.55, 0.75]) {
            const evidence = await play(slowTail(grouping), [{ after, which }]);
            assert(evidence.expected.dead.length > 0);
            checkSurvived(evidence);
          }
    });
    test('a run that is killed while workers are being replaced leaves no timer', async () => {
      const { outcome } = await observe(placement, slowTail('shuffle'), async (start, journal) => {
        const run = await start();
        await reached(run, journal, 30);
        run.threads.crash(0);
        run.threads.crash(0);
        await run.kill();
      });
      assert.deepEqual([outcome.error, outcome.timers, outcome.threads], [undefined, 0, 0]);
    });
    law(
      'the run never goes on with wrong counts',
      { kinds: MOVABLE, forms: ['input', 'array'], lateFailures: false },
      deaths,
      async (drawn) => {
        const evidence = await play(drawn.scenario, drawn.deaths);
        if (evidence.outcome.error?.code === 'WORKER_DIED') laws.checkAcks(evidence);
        else checkSurvived(evidence);
      },
    );
  });
}
