// npx tsx examples/enrichment/main.ts: enriches orders from a service that keeps failing.
import { lastValueFrom } from 'rxjs';
import { startServer } from './server.ts';
import enrichment from './topology.ts';

const server = await startServer();
try {
  const run = enrichment({ url: server.url }).run({
    onOutput: ({ value }) => console.log('enriched', JSON.stringify(value)),
    deadLetter: ({ value, error }) => console.log('dead', JSON.stringify(value), String(error)),
  });
  await run.done;
  const { emitted, retried, deadLettered } = (await lastValueFrom(run.metrics)).components[1]!;
  console.log(`${emitted} enriched after ${retried} retries; ${deadLettered} dead letters`);
} finally {
  server.close();
}
