import { readFile } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { interval, lastValueFrom, map, take, toArray } from 'rxjs';
import { inVirtualTime } from 'rxstorm/testing';
import { expect, test, vi } from 'vitest';

const HOUR = 3_600_000;
const wait = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

test('RxJS timers, promises, timers/promises and Date share one clock', async () => {
  const seen = await inVirtualTime(
    async (time) => {
      const ticks = interval(HOUR).pipe(take(2), map(Date.now), toArray());
      const times = await lastValueFrom(ticks);
      await wait(5);
      await sleep(10);
      await new Promise((resolve) => setImmediate(resolve));
      return [...times, new Date().getTime(), time.elapsed, time.timers];
    },
    { startTime: 1000 },
  );
  expect(seen).toEqual([HOUR + 1000, 2 * HOUR + 1000, 2 * HOUR + 1015, 2 * HOUR + 15, 0]);
});

test('timers ring by their time, then in the order in which they were set', async () => {
  const rung = [];
  await inVirtualTime(async () => {
    const handles = [3, 1, 2, 1, 2].map((ms, index) => setTimeout(() => rung.push(index), ms));
    clearTimeout(handles[2]);
    await wait(3);
  });
  expect(rung).toEqual([1, 3, 4, 0]);
});

test('a wait can be aborted, by a virtual timeout too', () =>
  inVirtualTime(async (time) => {
    const signal = AbortSignal.timeout(50);
    await expect(sleep(HOUR, 0, { signal })).rejects.toMatchObject({ name: 'AbortError' });
    expect([time.elapsed, time.timers]).toEqual([50, 0]);
  }));

test('two clocks and the real one run side by side, and the globals are put back', async () => {
  const globals = () => [setTimeout, clearInterval, Date, Reflect.get(Date, 'now'), sleep];
  const before = globals();
  const twice = (ms) => inVirtualTime(() => wait(ms).then(() => wait(ms).then(Date.now)));
  const both = Promise.all([twice(HOUR), twice(7)]);
  expect(Date.now()).toBeGreaterThan(1e12);
  expect(await both).toEqual([2 * HOUR, 14]);
  globals().forEach((each, index) => expect(each).toBe(before[index]));
});

test("it works under the test runner's own fake timers", async () => {
  vi.useFakeTimers();
  const elapsed = await inVirtualTime(() => wait(HOUR).then(Date.now)).finally(vi.useRealTimers);
  expect(elapsed).toBe(HOUR);
});

test('real I/O finishes while no timer is set', async () => {
  expect(await inVirtualTime(() => readFile('package.json', 'utf8'))).toContain('rxstorm');
});

test('an error in the work or in a timer rejects', async () => {
  const fail = () => {
    throw new Error('broken');
  };
  await expect(inVirtualTime(fail)).rejects.toThrow('broken');
  await expect(inVirtualTime(() => setTimeout(fail, 1) && wait(2))).rejects.toThrow('broken');
});

test('work that cannot end is reported', async () => {
  const forever = () => new Promise(() => setInterval(() => {}, HOUR));
  await expect(inVirtualTime(forever)).rejects.toMatchObject({ code: 'NEVER_ENDS' });
  await expect(inVirtualTime(() => wait(9), { timeLimit: 8 })).rejects.toThrow('raise timeLimit');
  const spin = () => new Promise(() => setInterval(() => {}, 0));
  await expect(inVirtualTime(spin)).rejects.toThrow('time cannot pass');
});
