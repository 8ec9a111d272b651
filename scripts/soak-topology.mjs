import { execute, stateful, Topology } from 'rxstorm';

/** Ten words, of which a few are hot and most are rare. */
export function lineAt(index) {
  const word = (place) => ((Math.imul(index * 10 + place, 0x9e3779b1) >>> 8) % 5000) >> place;
  return Array.from({ length: 10 }, (_, place) => `w${word(place)}`).join(' ');
}

function sometimesThrow(chance) {
  if (Math.random() < chance) throw new Error('a passing fault');
}

/** A worker exits when it finds `doom[0]` set. */
export default function soak({ doom }) {
  const topology = new Topology('soak', { workers: 2, retries: 20, backoff: 1 });
  const split = execute(
    async (line) => {
      if (Atomics.exchange(doom, 0, 0) === 1) process.exit(1);
      sometimesThrow(0.01);
      return line.split(' ');
    },
    { concurrency: 8 },
  );
  const count = stateful({
    initial: 0,
    update: (n) => (sometimesThrow(0.001), n + 1),
    emit: (n, word) => ({ word, count: n }),
  });
  const words = topology.bolt('split', topology.input('lines').shuffleGrouping(), split, {
    executors: 8,
  });
  topology.bolt(
    'count',
    words.fieldsGrouping((word) => word),
    count,
    { executors: 12 },
  );
  return topology;
}
