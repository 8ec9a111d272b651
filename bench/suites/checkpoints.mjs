import { mkdtempSync } from 'node:fs';
import { join } from 'node:path';
import { filter, firstValueFrom, lastValueFrom, Subject } from 'rxjs';
import { stateful, Topology } from 'rxstorm';
import { diskStore } from 'rxstorm/checkpoints';
import { countWords } from '../topologies/workers.mjs';

const newStore = (bench) => diskStore(mkdtempSync(join(bench.scratch, 'state-')));

const counting = (options) => (bench) => {
  const lines = bench.lines(bench.size(2_000_000));
  const topology = new Topology('word-count');
  countWords(topology, topology.spout('lines', lines));
  return bench.time(lines.length, async () => {
    const run = topology.run(options(bench));
    await run.done;
    const { acked, keys } = (await lastValueFrom(run.metrics)).components.at(-1);
    return { acked, keys };
  });
};

export default {
  races: {
    'word-count': {
      title: 'word count with a checkpoint each second',
      unit: 'lines',
      programs: {
        checkpointed: counting((bench) => ({ store: newStore(bench) })),
        'in memory': counting(() => ({})),
      },
      targets: [{ program: 'checkpointed', against: 'in memory', atLeast: 0.85 }],
    },
  },
  measures: {
    async cost(bench) {
      const stored = bench.size(1_000_000);
      const topology = new Topology('keys');
      const input = topology.input('keys');
      topology.bolt(
        'count',
        input.fieldsGrouping((key) => key),
        stateful({ initial: 0, update: (n) => n + 1 }),
      );
      const keys = new Subject();
      const run = topology.run({
        inputs: input.feed(keys),
        store: newStore(bench),
        checkpointInterval: 200,
        metricsInterval: 50,
      });
      const rows = [];
      let sent = 0;
      const settled = (accept) => firstValueFrom(run.metrics.pipe(filter(accept)));
      for (const changed of [stored, 100, 10_000, stored / 10]) {
        for (let n = 0; n < changed; n++) keys.next(`key ${Math.floor((n * stored) / changed)}`);
        sent += changed;
        let largest = { changedKeys: 0 };
        const { time } = await settled(({ components, checkpoint }) => {
          if (checkpoint?.changedKeys > largest.changedKeys) largest = checkpoint;
          return components[1].acked === sent && largest.changedKeys > 0;
        });
        await settled(({ checkpoint }) => checkpoint.time > time && checkpoint.changedKeys === 0);
        if (changed === stored) continue;
        const label = `a checkpoint of ${largest.changedKeys} changed keys among ${stored}`;
        rows.push({ label, value: largest.duration, unit: 'ms' });
      }
      await run.kill();
      return rows;
    },
  },
};
