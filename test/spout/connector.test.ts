import { take } from 'rxjs';
import {
  ack,
  END,
  execute,
  replay,
  SOURCE,
  spout,
  stateful,
  UNREADABLE,
  WAIT,
  type Feed,
  type Source,
} from 'rxstorm';
import { expect, test, vi } from 'vitest';
import {
  errorOf,
  failOn,
  finish,
  sleep,
  stormError,
  useVirtualTime,
  valuesOf,
  watch,
} from '../support.ts';

useVirtualTime();

/** A connector that returns `reads` in turn, and logs what the spout tells it. */
function scripted(reads: unknown[], closing = () => {}) {
  const log = [];
  const feeds: Feed[] = [];
  const source: Source<unknown> = {
    [SOURCE]: true,
    name: 'scripted',
    acknowledges: true,
    open(feed) {
      feeds.push(feed);
      return {
        receipt: 0,
        unreadable: { value: '{oops', error: new Error('bad JSON') },
        read() {
          this.receipt++;
          return reads.shift() ?? WAIT;
        },
        settle: (receipt, failure) => log.push(`${failure ? 'fail' : 'ack'} ${Number(receipt)}`),
        close: () => (log.push('close'), closing()),
      };
    },
  };
  return { source, log, feeds };
}

test('each receipt is settled, then the reader is closed, then the stream completes', async () => {
  const { source, log } = scripted(['a', 'b', END], () => sleep(30));
  const fail = failOn(['a']);
  const output = spout(source).pipe(
    replay({ retries: 0, deadLetter() {} }),
    execute(async (value) => (await sleep(5), fail(value), [value])),
    ack(),
  );
  expect(await finish(output)).toMatchObject({ values: ['b'], completed: true, endedAt: 40 });
  expect(log).toEqual(['fail 1', 'ack 2', 'close']);
});

test('after WAIT it is read again once it wakes the spout, and it can fail the stream', () => {
  const { source, feeds, log } = scripted([WAIT, 'a']);
  const seen = watch(spout(source).pipe(ack()));
  expect(seen.values).toEqual([]);
  feeds[0].wake();
  expect(seen.values).toEqual(['a']);
  feeds[0].fail(new Error('gone'));
  expect(seen.error).toEqual(new Error('gone'));
  expect(log).toEqual(['ack 2', 'close']);
});

test('an unreadable record is dead-lettered before the stream ends, or errors it unsettled', async () => {
  const deadLetter = vi.fn(() => sleep(20));
  const kept = scripted([UNREADABLE, 'a', END]);
  const seen = await finish(spout(kept.source).pipe(replay({ deadLetter }), ack()));
  expect(seen).toMatchObject({ values: ['a'], endedAt: 20 });
  expect(deadLetter).toHaveBeenCalledExactlyOnceWith(
    expect.objectContaining({ value: '{oops', attempts: 1 }),
  );
  expect(kept.log).toEqual(['ack 2', 'fail 1', 'close']);

  const refused = scripted([UNREADABLE, 'a', END]);
  expect(await errorOf(spout(refused.source).pipe(ack()))).toEqual(
    stormError('TUPLE_FAILED', 'bad JSON'),
  );
  expect(refused.log).toEqual(['close']);
});

test('a reader that is cut short is closed once, and is told of nothing afterwards', async () => {
  const { source, log } = scripted(['a', 'b', 'c']);
  await valuesOf(
    spout(source).pipe(
      execute(async (value) => [value]),
      ack(),
      take(2),
    ),
  );
  expect(log).toEqual(['ack 1', 'close']);
});

test('a failure to close errors the stream', async () => {
  const { source } = scripted([END], () => Promise.reject(new Error('no commit')));
  expect(await errorOf(spout(source).pipe(ack()))).toEqual(
    stormError('SPOUT_FAILED', 'closing the source failed: no commit'),
  );
});

test('one that acknowledges is not opened ahead of state in memory', async () => {
  const { source, feeds } = scripted(['a', END]);
  const output = spout(source).pipe(stateful({ initial: 0, update: (n) => n + 1 }), ack());
  expect(await errorOf(output)).toEqual(stormError('VOLATILE_STATE'));
  expect(feeds).toEqual([]);
});
