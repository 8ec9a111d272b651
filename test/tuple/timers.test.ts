import { Subscription } from 'rxjs';
import { expect, test, vi } from 'vitest';
import { Timed, Timers } from '../../lib/tuple/timers.ts';
import { advance, upTo, useVirtualTime } from '../support.ts';

useVirtualTime();

function setUp(count: number) {
  const lifetime = new Subscription();
  const items = upTo(count).map(() => new Timed());
  const expired = [];
  const timers = new Timers(lifetime, (item) => expired.push([items.indexOf(item), Date.now()]));
  return { lifetime, items, expired, timers };
}

test('items expire at their times on one timer per delay, unless stopped or restarted', async () => {
  const { items, expired, timers } = setUp(5);
  for (const item of items.slice(0, 4)) timers.start(item, 10);
  timers.start(items[4], 3);
  expect(vi.getTimerCount()).toBe(2);
  await advance(4);
  timers.stop(items[1]);
  timers.start(items[0], 10);
  await advance(100);
  expect(expired).toEqual([
    [4, 3],
    [2, 10],
    [3, 10],
    [0, 14],
  ]);
});

test('a delay past the range of a real timer is kept', async () => {
  const { items, expired, timers } = setUp(2);
  timers.start(items[0], 2 ** 32);
  timers.start(items[1], Infinity);
  await advance(2 ** 33);
  expect(expired).toEqual([[0, 2 ** 32]]);
});

test('the end of the lifetime releases the timer for good', () => {
  const { lifetime, items, timers } = setUp(2);
  timers.start(items[0], 10);
  lifetime.unsubscribe();
  timers.start(items[1], 20);
  expect(vi.getTimerCount()).toBe(0);
});
