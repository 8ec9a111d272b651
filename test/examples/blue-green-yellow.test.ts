import { lastValueFrom, toArray } from 'rxjs';
import { expect, test } from 'vitest';
import topology from '../../examples/blue-green-yellow/topology.ts';
import { rxstorm } from '../cli/support.ts';

test('each worker gets one blue executor, one green with two tasks, and three yellow', async () => {
  const { stdout } = await rxstorm('.', 'plan', 'examples/blue-green-yellow/topology.ts', '--json');
  const shapes = JSON.parse(stdout).workers.map(({ executors }) =>
    executors.map(({ component, tasks }) => `${component} ${tasks.length}`),
  );
  const shape = ['blue 1', 'green 2', 'yellow 1', 'yellow 1', 'yellow 1'];
  expect(shapes).toEqual([shape, shape]);
});

test('every number passes once, and every bolt task has a share', async () => {
  const values = await lastValueFrom(topology.run().output('yellow').pipe(toArray()));
  expect(values.reduce((sum, { square }) => sum + square, 0)).toBe(4900);
  expect(new Set(values.flatMap(({ green, yellow }) => [green, yellow])).size).toBe(10);
});
