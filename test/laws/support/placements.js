import { firstValueFrom } from 'rxjs';
import { inVirtualTime } from 'rxstorm/testing';
import { runOnWorkers } from 'rxstorm/workers';
import { startOn } from '../../../lib/workers/start.ts';
import { Journal } from './journal.js';
import { Evidence } from './laws.js';
import { inputsOf, later, pipeOf, topologyOf } from './program.js';
import { SimulatedThreads } from './simulated-threads.js';

const SILENT = { debug() {}, info() {}, warn() {}, error() {} };

function runOptions(scenario, journal) {
  const log = ({ value }) => journal.log('out', { id: value.id });
  const onOutput = scenario.writesLater ? (output) => later(() => log(output)) : log;
  return { inputs: inputsOf(scenario, journal), onOutput };
}

// A placement's `start` gives a Run, or as much of one as it has. `limits` narrows the scenarios.

export const inPipe = {
  name: 'a pipe',
  limits: { chain: true },
  start(scenario, journal) {
    const run = {};
    run.done = new Promise((resolve, reject) => {
      const subscription = pipeOf(scenario, journal).subscribe({
        next: ({ id }) => journal.log('out', { id }),
        complete: resolve,
        error: reject,
      });
      run.kill = () => resolve(subscription.unsubscribe());
    });
    return run;
  },
};

export const onOneThread = {
  name: 'a topology on one thread',
  limits: {},
  start: (scenario, journal, options) =>
    topologyOf(scenario, journal).run({ ...runOptions(scenario, journal), ...options }),
};

export const onSimulatedWorkers = (workers) => ({
  name: `${workers} simulated ${workers === 1 ? 'worker' : 'workers'}`,
  limits: {},
  onWorkers: true,
  canCrash: true,
  start(scenario, journal, options) {
    const threads = new SimulatedThreads(scenario, journal);
    const all = { ...runOptions(scenario, journal), workers, logger: SILENT, ...options };
    const run = startOn(threads, topologyOf(scenario, journal).graph(), all);
    return Object.assign(run, { threads });
  },
});

export const onThreads = (workers) => ({
  name: `${workers} worker ${workers === 1 ? 'thread' : 'threads'}`,
  limits: { realTime: true },
  onWorkers: true,
  start: (scenario, journal, options) =>
    runOnWorkers(new URL('./program.js', import.meta.url), {
      params: { scenario, memory: journal.memory },
      ...runOptions(scenario, journal),
      workers,
      ...options,
    }),
});

export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** Lets `drive` start and steer runs of a scenario, and gathers what they did. */
export function observe(placement, scenario, drive = async (start) => (await start()).done) {
  const journal = new Journal();
  const play = async (time) => {
    const outcome = {};
    let run;
    const start = async (changed = scenario, options = {}) => {
      run = await placement.start(changed, journal, options);
      const started = run;
      const over = () => (started.over = true);
      run.done.then(over, over);
      return run;
    };
    try {
      await drive(start, journal);
    } catch (error) {
      outcome.error = error;
    }
    journal.log('end');
    await pause(0);
    outcome.timers = time?.timers;
    outcome.threads = run?.threads?.alive.length;
    outcome.metrics = run?.metrics && (await firstValueFrom(run.metrics));
    return new Evidence(scenario, journal.events(), outcome);
  };
  const timeLimit = scenario.lethal ? 600_000 : 30_000 + 200 * scenario.backoff;
  return placement.limits.realTime ? play() : inVirtualTime(play, { timeLimit });
}

/** Resolves once `calls` calls have succeeded in all, or the run is over. */
export async function reached(run, journal, calls) {
  while (!run.over && journal.progress < calls) await pause(1);
}
