// Law 10: it is good RxJS.
import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { firstValueFrom, lastValueFrom, takeUntil, tap, timer } from 'rxjs';
import { TestScheduler } from 'rxjs/testing';
import { ack, execute, fieldsGrouping, replay, spout, stateful, Topology } from 'rxstorm';
import { inVirtualTime } from 'rxstorm/testing';
import { expect, test, vi } from 'vitest';
import { Journal } from './support/journal.js';
import { checkFinished, Evidence } from './support/laws.js';
import { inputsOf, pipeOf, topologyOf } from './support/program.js';
import { forAll, PATIENCE } from './support/property.js';
import {
  FORMS,
  KINDS,
  scenarios,
  SYNCHRONOUS,
  WITH_PROMISES,
  without,
} from './support/scenarios.js';

vi.setConfig({ testTimeout: PATIENCE });

const logOutput = (journal) => tap(({ id }) => journal.log('out', { id }));

function check(scenario, journal, completed, from = 0) {
  assert(completed, 'law 10, the stream has not completed');
  journal.log('end');
  checkFinished(new Evidence(scenario, journal.events().slice(from), {}));
}

test('a pipe is cold, and each subscription starts afresh', () =>
  forAll(15, { scenario: scenarios({ chain: true, poison: true }) }, ({ scenario }) =>
    inVirtualTime(async () => {
      const journal = new Journal();
      const pipe = pipeOf(scenario, journal).pipe(logOutput(journal));
      await firstValueFrom(timer(100));
      assert.deepEqual(journal.events(), [], 'law 10, it ran with no subscriber');
      for (let round = 0; round < 2; round++) {
        const from = journal.events().length;
        await lastValueFrom(pipe, { defaultValue: undefined });
        check(scenario, journal, true, from);
      }
    }),
  ));

test('a pipe is synchronous where its work is', () => {
  const scenario = scenarios({ chain: true, kinds: SYNCHRONOUS, forms: ['array'], faults: false });
  return forAll(25, { scenario }, (drawn) => {
    const journal = new Journal();
    const { closed } = pipeOf(drawn.scenario, journal).pipe(logOutput(journal)).subscribe();
    check(drawn.scenario, journal, closed);
  });
});

const withoutPromises = {
  kinds: without(KINDS, ...WITH_PROMISES),
  forms: without(FORMS, 'asyncGenerator'),
  deadLetter: ['sync'],
  poison: true,
};

function underTestScheduler(start) {
  const scheduler = new TestScheduler(assert.deepEqual);
  return scheduler.run(({ flush }) => {
    const ended = start();
    scheduler.maxFrames = 30_000;
    flush();
    return ended();
  });
}

test('a pipe runs under TestScheduler', () =>
  forAll(20, { scenario: scenarios({ ...withoutPromises, chain: true }) }, ({ scenario }) => {
    const journal = new Journal();
    const completed = underTestScheduler(() => {
      const subscription = pipeOf(scenario, journal).pipe(logOutput(journal)).subscribe();
      return () => subscription.closed;
    });
    check(scenario, journal, completed);
  }));

test('a topology runs under TestScheduler', () =>
  forAll(20, { scenario: scenarios(withoutPromises) }, async ({ scenario }) => {
    const journal = new Journal();
    let run;
    const finished = underTestScheduler(() => {
      run = topologyOf(scenario, journal).run({
        inputs: inputsOf(scenario, journal),
        onOutput: ({ value }) => journal.log('out', { id: value.id }),
      });
      return () => run.status === 'finished';
    });
    assert(finished, `law 10, the run is ${run.status}`);
    journal.log('end');
    const metrics = await firstValueFrom(run.metrics);
    checkFinished(new Evidence(scenario, journal.events(), { metrics }));
  }));

const counting = () => stateful({ initial: 0, update: (count) => count + 1 });

test.each([1, Infinity])('a long input is stack-safe with maxPending %d', async (maxPending) => {
  const values = Array.from({ length: 50_000 }, (_, index) => index);
  // All the others queue behind the first value, and are then released in one go.
  const slowStart = execute((n) => (n === 0 ? Promise.resolve([n]) : [n]));
  const pipe = spout(values, { maxPending }).pipe(
    replay(),
    fieldsGrouping(
      () => 'one',
      2,
      (tuples) => tuples.pipe(slowStart, counting()),
    ),
    ack(),
  );
  expect(await lastValueFrom(pipe)).toBe(values.length);
});

function* endless() {
  for (;;) yield 1;
}

test('an endless iterable lets timers run, in a pipe', async () => {
  const pipe = spout(endless()).pipe(counting(), ack(), takeUntil(timer(5)));
  expect(await lastValueFrom(pipe)).toBeGreaterThan(0);
});

test('an endless iterable lets timers run, in a topology', async () => {
  const topology = new Topology('endless');
  const count = topology.bolt(
    'count',
    topology.spout('ones', endless()).globalGrouping(),
    counting(),
  );
  const run = topology.run();
  await firstValueFrom(run.output(count));
  await firstValueFrom(timer(5));
  await run.stop();
  expect(run.status).toBe('finished');
});

test("only RxJS's public entry is imported", () => {
  const sources = ['lib', 'operators'].flatMap((folder) =>
    readdirSync(folder, { recursive: true, encoding: 'utf8' })
      .filter((name) => /\.tsx?$/.test(name))
      .map((name) => readFileSync(`${folder}/${name}`, 'utf8')),
  );
  const entries = sources.flatMap((source) => source.match(/(?<=from ')rxjs[^']*/g) ?? []);
  expect(new Set(entries)).toEqual(new Set(['rxjs']));
});
