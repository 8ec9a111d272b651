// Runs our topology in this process, which stays until its parent has read its memory.
import build from './topology.mjs';

const race = JSON.parse(process.argv[2]);
if (race.executors > 1) {
  const { runOnWorkers } = await import('rxstorm/workers');
  const options = { workers: race.executors, params: race };
  await (
    await runOnWorkers(new URL('topology.mjs', import.meta.url), options)
  ).done;
} else {
  await (await build(race)).run().done;
}
process.stdin.resume();
