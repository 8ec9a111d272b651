// Our side of the race, to run here or to submit.
import { appendFileSync } from 'node:fs';
import { execute, stateful, Topology } from 'rxstorm';
import { meter } from './meter.mjs';

export default async (race) => {
  const { work, child, report, maxPending, stored, executors = 1 } = race;
  const topology = new Topology('race', { maxPending, volatile: !stored });
  // The text is endless, so there is no place in it to go back to.
  const lines = topology.spout('lines', meter(race), { volatile: true });
  let taken = 0;
  const cleanup = () => {
    if (taken > 0) appendFileSync(`${report}.taken`, `${taken}\n`);
    taken = 0;
  };
  const take = () => void (taken += 1);
  if (work === 'chain') {
    const passed = topology.bolt(
      'pass',
      lines.shuffleGrouping(),
      execute((line) => [line]),
    );
    topology.bolt('sink', passed.shuffleGrouping(), execute(take), { cleanup });
    return topology;
  }
  const split = child
    ? (await import('rxstorm/multilang')).shellBolt('node', [child], { outputFields: ['value'] })
    : execute((line) => line.split(' '));
  const words = topology.bolt('split', lines.shuffleGrouping(), split, { executors });
  const count = stateful({ initial: 0, update: (n) => n + 1, emit: take });
  topology.bolt('count', words.fieldsGrouping(child ? 'value' : (word) => word), count, {
    executors,
    cleanup,
  });
  return topology;
};
