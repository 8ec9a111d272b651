import { lastValueFrom } from 'rxjs';
import { burn } from '../topologies/burn.mjs';

const MODULE = new URL('../topologies/workers.mjs', import.meta.url);

/** Times a run on threads from its start, once they have loaded, to its end. */
async function onWorkers(count, workers, params) {
  const { runOnWorkers } = await import('rxstorm/workers');
  const run = await runOnWorkers(MODULE, { workers, params, metricsInterval: Infinity });
  while (run.status === 'starting') await new Promise((resolve) => setTimeout(resolve, 1));
  const start = performance.now();
  await run.done;
  const ms = performance.now() - start;
  const { acked, keys } = (await lastValueFrom(run.metrics)).components.at(-1);
  return { count, ms, result: params.name === 'burn' ? acked : { acked, keys } };
}

const burning = (workers) => (bench) => {
  const count = bench.size(60_000);
  return onWorkers(count, workers, { name: 'burn', count });
};

const counting =
  (workers, tasks = 12) =>
  (bench) => {
    const count = bench.size(1_000_000);
    return onWorkers(count, workers, { name: 'wordCount', file: bench.file(50_000), count, tasks });
  };

async function piscina(bench) {
  const { Piscina } = await import('piscina');
  const filename = new URL('../topologies/burn.mjs', import.meta.url).href;
  const pool = new Piscina({
    filename,
    name: 'burn',
    minThreads: 2,
    maxThreads: 2,
    concurrentTasksPerWorker: 8,
  });
  if ((await pool.run(1)) !== burn(1)) throw new Error('the pool computes something else');
  const count = bench.size(60_000);
  const timed = await bench.time(count, async () => {
    let next = 0;
    let done = 0;
    const lane = async () => {
      for (; next < count; done++) await pool.run(next++);
    };
    await Promise.all(Array.from({ length: 1000 }, lane));
    return done;
  });
  await pool.destroy();
  return timed;
}

export default {
  races: {
    cpu: {
      title: 'a CPU-bound bolt of about 50 µs',
      unit: 'tuples',
      programs: { '2 workers': burning(2), '1 worker': burning(1), 'piscina, 2 threads': piscina },
      targets: [
        { program: '2 workers', against: '1 worker', atLeast: 1.8 },
        { program: '2 workers', against: 'piscina, 2 threads', atLeast: 2 },
      ],
    },
    'word-count': {
      title: 'word count 5/8/12',
      unit: 'lines',
      programs: {
        '1 worker': counting(1),
        '2 workers': counting(2),
        '4 workers': counting(4),
        '8 workers': counting(8),
        '2 workers, 1000 count tasks': counting(2, 1000),
      },
      targets: [
        { program: '2 workers', against: '1 worker', atLeast: 1 },
        { program: '4 workers', against: '1 worker' },
        { program: '8 workers', against: '1 worker' },
        { program: '2 workers, 1000 count tasks', against: '2 workers' },
      ],
    },
  },
  measures: {
    async latency(bench) {
      const count = bench.size(60_000);
      const latencies = new Float64Array(new SharedArrayBuffer(8 * count));
      await onWorkers(count, 2, { name: 'paced', file: bench.file(50_000), count, latencies });
      const warm = latencies.slice(count / 3).sort();
      return [0.5, 0.99].map((share) => ({
        label: `emit to ack at 10,000 lines/s on 2 workers, p${share * 100}`,
        value: warm[Math.floor(warm.length * share)],
        unit: 'ms',
      }));
    },
  },
};
