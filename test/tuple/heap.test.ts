import { execFileSync } from 'node:child_process';
import { beforeAll, expect, test } from 'vitest';

// Megabytes by which the live heap has grown in the middle of a run. See heap.mjs.
let growth: Record<string, number>;
beforeAll(() => {
  const args = ['--expose-gc', 'test/tuple/heap.mjs'];
  growth = JSON.parse(execFileSync(process.execPath, args, { encoding: 'utf8' }));
}, 60_000);

test.each(['a million keys through stateless tasks', 'retries of many keys', 'hand-written bolts'])(
  'the heap is flat after %s',
  (name) => expect(growth[name]).toBeLessThan(1),
);

test.each(['stateful', 'perKey'])(
  '%s holds its keys until their ttl, and nothing after',
  (name) => {
    expect(growth[`${name} before the ttl`]).toBeGreaterThan(4);
    expect(growth[`${name} after the ttl`]).toBeLessThan(1);
  },
);
