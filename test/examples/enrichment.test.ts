import { lastValueFrom } from 'rxjs';
import { expect, onTestFinished, test } from 'vitest';
import { startServer } from '../../examples/enrichment/server.ts';
import enrichment from '../../examples/enrichment/topology.ts';

test('passing faults are retried, and unknown customers become dead letters', async () => {
  const server = await startServer();
  onTestFinished(() => server.close());
  const [enriched, dead] = [[], []];
  const run = enrichment({ url: server.url }).run({
    onOutput: ({ value }) => void enriched.push(value),
    deadLetter: ({ value }) => void dead.push(value.id),
  });
  await run.done;
  expect(dead.sort((a, b) => a - b)).toEqual([40, 41, 82, 83]);
  expect(enriched).toHaveLength(96);
  expect(new Set(enriched.map(({ id }) => id)).size).toBe(96);
  expect(enriched.filter(({ customerId }) => customerId === 20)).toEqual(
    [19, 61].map((id) => ({ id, customerId: 20, customer: { name: 'customer 20', tier: 'gold' } })),
  );
  const { retried, timedOut } = (await lastValueFrom(run.metrics)).components[1];
  expect(retried).toBeGreaterThanOrEqual(18);
  expect(timedOut).toBeGreaterThanOrEqual(1);
});
