import { readFileSync } from 'node:fs';
import { Observable } from 'rxjs';
import { execute, stateful, Topology } from 'rxstorm';
import { burn } from './burn.mjs';

const readLines = (file) => readFileSync(file, 'utf8').trimEnd().split('\n');

/** Adds the split and count bolts of word count. */
export function countWords(topology, lines, tasks = 12) {
  const split = execute((line) => line.split(' '));
  const count = stateful({
    initial: 0,
    update: (n) => n + 1,
    emit: (n, word) => ({ word, count: n }),
  });
  const words = topology.bolt('split', lines.shuffleGrouping(), split, { executors: 8 });
  topology.bolt(
    'count',
    words.fieldsGrouping((word) => word),
    count,
    { executors: tasks },
  );
  return topology;
}

const TOPOLOGIES = {
  burn(topology, { count }) {
    const numbers = topology.spout(
      'numbers',
      Array.from({ length: count }, (_, n) => n),
    );
    topology.bolt(
      'burn',
      numbers.shuffleGrouping(),
      execute((n) => [burn(n)]),
      { executors: 2 },
    );
  },
  wordCount(topology, { file, count, tasks }) {
    const text = readLines(file);
    const lines = Array.from({ length: count }, (_, n) => text[n % text.length]);
    countWords(topology, topology.spout('lines', lines, { executors: 5 }), tasks);
  },
  /** Ten lines each millisecond. Each line's time from emit to ack goes into `latencies`. */
  paced(topology, { file, count, latencies }) {
    const text = readLines(file);
    const source = new Observable((subscriber) => {
      const start = performance.now();
      let n = 0;
      const timer = setInterval(() => {
        const due = Math.min(count, (performance.now() - start) * 10);
        for (; n < due; n++)
          subscriber.next({ n, at: performance.now(), line: text[n % text.length] });
        if (n >= count) subscriber.complete();
      }, 1);
      return () => clearInterval(timer);
    });
    const onAck = ({ n, at }) => void (latencies[n] = performance.now() - at);
    const timed = topology.spout('timed', source, { onAck, volatile: true });
    countWords(
      topology,
      topology.bolt(
        'lines',
        timed.localOrShuffleGrouping(),
        execute(({ line }) => [line]),
        { executors: 2 },
      ),
    );
  },
};

export default function build(params) {
  const topology = new Topology(params.name);
  TOPOLOGIES[params.name](topology, params);
  return topology;
}
