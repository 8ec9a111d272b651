import { expect, test } from 'vitest';
import { progressLines } from '../../lib/cli/progress.ts';

const metrics = (time, acked) => ({
  name: 'jobs',
  status: 'active',
  time,
  uptime: time,
  restarts: 1,
  checkpoint: { count: 60 },
  components: [
    {
      component: 'a\x1b[2J',
      emitted: 1_234_567,
      acked,
      retried: 3,
      deadLettered: 1,
      pending: 9,
      capacity: 0.5,
      latency: { p99: 0.25 },
      counters: { late: 2, dropped: 0 },
    },
  ],
});

test('the live table has rates since the last one, and keeps names from moving the cursor', () => {
  expect(progressLines(metrics(62_000, 5000), metrics(60_000, 1000))).toEqual([
    'jobs: active, 1 min 2 s, 60 checkpoints, 1 worker restart, 2 late in a�[2J',
    'component  acked/s    emitted  acked  retried  dead  pending  p99 ms  busy',
    'a�[2J        2,000  1,234,567  5,000        3     1        9    0.25   50%',
  ]);
});
