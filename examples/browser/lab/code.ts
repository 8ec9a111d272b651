import { BACKOFF, MAX_PENDING, WORK, type Settings } from './settings.ts';

/** The topology that `Simulation` runs, without what makes it visible. */
export function codeOf(settings: Settings): string {
  const { grouping, splitTasks, countTasks, from, rate, skew, failures, slow } = settings;
  const keyed = grouping !== 'shuffle';
  const work = slow ? `taskIndex === 0 ? ${WORK.slow} : ${WORK.usual}` : WORK.usual;
  return [
    `const topology = new Topology('word-count', {`,
    `  maxPending: ${MAX_PENDING}, retries: Infinity, backoff: ${BACKOFF}, from: '${from}',`,
    `});`,
    `const lines = topology.spout('lines', read(text, { rate: ${rate}, skew: ${skew} }));`,
    `const words = topology.bolt('split', lines.shuffleGrouping(),`,
    `  execute((line) => line.split(' ').map((word) => ({ word }))),`,
    `  { executors: ${splitTasks} });`,
    `topology.bolt('count', words.${grouping}Grouping(${keyed ? "'word'" : ''}), pipe(`,
    `  execute(async (value${slow ? ', { taskIndex }' : ''}) => {`,
    `    await sleep(${work});`,
    failures > 0 && `    if (Math.random() < ${failures}) throw new Error('flaky');`,
    `    return [value];`,
    `  }),`,
    `  stateful({ ${keyed ? '' : "key: 'word', "}initial: 0, update: (count) => count + 1 }),`,
    `), { executors: ${countTasks} });`,
  ]
    .filter(Boolean)
    .join('\n');
}
