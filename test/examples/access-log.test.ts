import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, it } from 'vitest';
import accessLog from '../../examples/access-log/topology.ts';
import { inAnyOrder } from '../time/support.ts';
import { expectedOf, makeLog } from './access-log.ts';

const folder = mkdtempSync(join(tmpdir(), 'rxstorm-access-log-'));
afterAll(() => rmSync(folder, { recursive: true }));

async function outputsOf(text?: string) {
  const log = text === undefined ? undefined : join(folder, 'access.log');
  if (log) writeFileSync(log, text!);
  const outputs: Record<string, unknown[]> = {};
  await accessLog({ log }).run({
    onOutput: ({ component, stream, value }) =>
      void (outputs[`${component} ${stream}`] ??= []).push(value),
  }).done;
  return outputs;
}

it('finds the sessions and error rates in the sample', async () => {
  const outputs = await outputsOf();
  expect(outputs['sessions default']).toHaveLength(5);
  expect(outputs['sessions default']).toContainEqual({
    visitor: '192.0.2.10',
    start: '2025-03-04T08:00:02.000Z',
    seconds: 88,
    requests: 4,
  });
  expect(outputs['errors default']).toContainEqual({
    path: '/checkout',
    minute: '2025-03-04T08:00:00.000Z',
    requests: 2,
    errors: 1,
    rate: 0.5,
  });
});

it('agrees with a batch computation on a long log that is out of order', async () => {
  const text = makeLog(20_000);
  expect(inAnyOrder(Object.values(await outputsOf(text)).flat())).toEqual(
    inAnyOrder(expectedOf(text)),
  );
});

it('sets aside malformed and late lines, and reads a file from Windows', async () => {
  const line = (clock: string) =>
    `192.0.2.1 - - [04/Mar/2025:${clock} +0000] "GET / HTTP/1.1" 200 1`;
  const lines = [line('10:00:00'), '', 'no request', line('09:00:00')];
  const outputs = await outputsOf(`\uFEFF${lines.join('\r\n')}\r\n`);
  expect(outputs).toMatchObject({
    'parse malformed': ['no request'],
    'sessions default': [{ visitor: '192.0.2.1', requests: 1 }],
    'sessions late': [{ time: Date.UTC(2025, 2, 4, 9) }],
    'errors late': [{ time: Date.UTC(2025, 2, 4, 9) }],
  });
});
