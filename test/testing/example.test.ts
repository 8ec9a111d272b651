import { expect, test, vi } from 'vitest';

test('the custom grouping example passes its check, and shows a grouping that does not', async () => {
  const log = vi.spyOn(console, 'log').mockImplementation(() => {});
  await import('../../examples/custom-grouping/main.ts');
  expect(log.mock.calls.flat()).toEqual([
    '3 tasks for each tenant: every guarantee holds.',
    expect.stringMatching(/byTenant: with 8 tasks, task \d got \d+ of 200 values/),
    expect.stringMatching(/^600 jobs took \d+ s .* used 3 of 8 tasks/),
  ]);
  log.mockRestore();
});
