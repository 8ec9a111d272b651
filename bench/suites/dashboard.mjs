import { execute, stateful, Topology } from 'rxstorm';

function wordCount(lines) {
  const topology = new Topology('word-count');
  const text = topology.spout('lines', lines, { executors: 5 });
  const words = topology.bolt(
    'split',
    text.shuffleGrouping(),
    execute((line) => line.split(' ')),
    { executors: 8 },
  );
  const count = stateful({
    initial: 0,
    update: (n) => n + 1,
    emit: (n, word) => ({ word, count: n }),
  });
  return [
    topology,
    topology.bolt(
      'count',
      words.fieldsGrouping((word) => word),
      count,
      { executors: 12 },
    ),
  ];
}

/** Times word count from the moment that `watch(run)` is ready. That gives its own clean-up. */
const watchedBy = (watch) => async (bench) => {
  await wordCount(bench.lines(10_000))[0].run().done;
  const lines = bench.lines(bench.size(1_000_000));
  const [topology, counts] = wordCount(lines);
  const run = topology.run();
  let checksum = 0;
  run.deactivate();
  run
    .output(counts)
    .subscribe(({ word, count }) => (checksum = (checksum + Math.imul(count, word.length)) | 0));
  const cleanUp = await watch(run);
  const timing = await bench.time(lines.length, async () => {
    run.activate();
    await run.done;
    return checksum;
  });
  await cleanUp?.();
  return timing;
};

/** A race against a run that nothing watches. `visit(url)` gives a function that checks what it saw. */
export function overhead(title, visit) {
  const open = async (run) => {
    const { attachDashboard } = await import('rxstorm/dashboard');
    const dashboard = await attachDashboard(run);
    const leave = await visit(dashboard.url);
    return () => leave().finally(dashboard.close);
  };
  return {
    title,
    unit: 'lines',
    programs: { 'dashboard open': watchedBy(open), 'no dashboard': watchedBy(() => {}) },
    targets: [{ program: 'dashboard open', against: 'no dashboard', atLeast: 0.95 }],
  };
}

export default {
  races: {
    server: overhead(
      "word count, with a client on the page's stream and a scrape each second",
      async (url) => {
        const updates = (await fetch(`${url}api/live`)).text();
        const scraping = setInterval(
          () => void fetch(`${url}metrics`).then((response) => response.text()),
          1000,
        );
        return async () => {
          clearInterval(scraping);
          if (!(await updates).includes('"finished"')) throw new Error('the client missed the end');
        };
      },
    ),
  },
};
