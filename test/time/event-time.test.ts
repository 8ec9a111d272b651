import { bufferTime, concat, delay, merge, mergeAll, NEVER, Subject, take, takeUntil } from 'rxjs';
import {
  ack,
  batch,
  countWindow,
  END,
  execute,
  fieldsGrouping,
  join,
  perTask,
  replay,
  slidingWindow,
  SOURCE,
  spout,
  tumblingWindow,
  WAIT,
  type DeadLetter,
  type Source,
  type WindowResult,
} from 'rxstorm';
import { describe, expect, it, vi } from 'vitest';
import { at, counting, drain, pass, sleep, useVirtualTime, watch, type Event } from './support.ts';

useVirtualTime();

const tenSeconds = (extra = {}) =>
  tumblingWindow({
    size: 10_000,
    timestamp: (event: Event) => event.time,
    ...counting,
    emit: (count, { start }) => [start, count],
    ...extra,
  });

const send = (input: Subject<Event>, ...times: number[]) =>
  times.forEach((time) => input.next(at(time)));

describe('late values', () => {
  const input = [at(1000), at(25_000), at(3000)];

  it('go once to the late option, and are acked', async () => {
    const acked: Event[] = [];
    const late = vi.fn((event: Event) => [`late ${event.time}`]);
    const outputs = await drain(
      spout(input, { onAck: (event) => acked.push(event), volatile: true }).pipe(
        replay(),
        tenSeconds({ late }),
        ack(),
      ),
    );
    expect(outputs).toEqual([[0, 1], 'late 3000', [20_000, 1]]);
    expect(late).toHaveBeenCalledOnce();
    expect(acked).toEqual(input);
  });

  it('are dead-lettered without retries where there is no late option', async () => {
    const letters: DeadLetter[] = [];
    const deadLetter = (letter: DeadLetter) => letters.push(letter);
    await drain(spout(input).pipe(replay({ deadLetter }), tenSeconds(), ack()));
    expect(letters).toMatchObject([
      { value: at(3000), attempts: 1, error: { code: 'LATE_VALUE' } },
    ]);
  });

  it('error a stream that has nowhere to put them, and name the options', async () => {
    await expect(drain(spout(input).pipe(tenSeconds(), ack()))).rejects.toThrow(
      /tumblingWindow.*3000 ms.*20000 ms.*lag option.*late option/,
    );
  });

  it('are retried if the late function fails, and the end waits for it', async () => {
    const late = vi.fn().mockRejectedValueOnce(new Error('busy')).mockResolvedValue(['stored']);
    const outputs = await drain(spout(input).pipe(replay(), tenSeconds({ late }), ack()));
    expect(outputs).toEqual([[0, 1], [20_000, 1], 'stored']);
  });
});

describe('timestamps', () => {
  const windowOf = async (time: unknown) => {
    const bolt = tumblingWindow<{ time?: unknown }>({ size: 10, timestamp: 'time' });
    const [window] = await drain(spout([{ time }]).pipe(bolt, ack()));
    return [window!.start, window!.end];
  };

  it.each([
    [-1, -10],
    [-0.5, -10],
    [-0, 0],
    [9.999, 0],
    [25n, 20],
    [new Date(25), 20],
    ['1970-01-01T00:00:00.025Z', 20],
    ['1970-01-01 01:00:01+01:00', 1000],
    ['1972-02-29T00:00Z', Date.UTC(1972, 1, 29)],
  ])('%s is in the window from %s', async (time, start) => {
    expect(await windowOf(time)).toEqual([start, start + 10]);
  });

  it.each([
    undefined,
    null,
    NaN,
    Infinity,
    1e18,
    '',
    '1700000000',
    '2024-05-01T12:00:00',
    '2023-02-29T12:00:00Z',
    new Date(NaN),
    true,
  ])('%s fails its tuple', async (time) => {
    await expect(windowOf(time)).rejects.toMatchObject({ cause: { code: 'INVALID_TIMESTAMP' } });
  });

  it('of a value that is dead-lettered do not move the watermark', async () => {
    const update = (count: number, event: Event) => {
      if (event.time > 1e6) throw new Error('too far ahead');
      return count + 1;
    };
    const outputs = await drain(
      spout([at(1), at(1e9), at(2)]).pipe(
        replay({ deadLetter() {} }),
        tenSeconds({ update }),
        ack(),
      ),
    );
    expect(outputs).toEqual([[0, 2]]);
  });
});

describe('the watermark', () => {
  const twoInputs = (extra = {}, before = execute((event: Event) => [event])) => {
    const [a, b] = [new Subject<Event>(), new Subject<Event>()];
    const inputs = merge(spout(a), spout(b, { maxPending: 1 }).pipe(before));
    const windows = tenSeconds({ idleTimeout: 5000, ...extra });
    return { a, b, seen: watch(inputs.pipe(windows, ack())) };
  };

  it('is the least of its inputs, less the lag', () => {
    const { a, b, seen } = twoInputs({ lag: 2000 });
    send(a, 1000, 50_000);
    send(b, 11_999);
    expect(seen.values).toEqual([]);
    send(b, 12_000);
    expect(seen.values).toEqual([[0, 1]]);
  });

  it('leaves out a silent input after the idle timeout', async () => {
    const { a, b, seen } = twoInputs();
    send(a, 1000, 2000, 15_000);
    await pass(4999);
    expect(seen.values).toEqual([]);
    await pass(1);
    expect(seen.values).toEqual([[0, 2]]);
    a.complete();
    b.complete();
    expect(seen).toMatchObject({
      values: [
        [0, 2],
        [10_000, 1],
      ],
      done: true,
    });
  });

  it('waits again for an input that wakes up', async () => {
    const { a, b, seen } = twoInputs();
    await pass(60_000);
    send(b, 1000);
    send(a, 30_000);
    send(b, 2000, 10_000);
    await pass(1);
    expect(seen.values).toEqual([[0, 2]]);
  });

  it('does not take an input that keeps sending within one window for idle', async () => {
    const { a, b, seen } = twoInputs();
    send(a, 100_000);
    for (let i = 0; i < 20; i++) await pass(4000).then(() => send(b, i));
    send(b, 10_000);
    await pass(1);
    expect(seen.values).toEqual([[0, 20]]);
  });

  it('leaves out an input whose values are all filtered out', async () => {
    const { a, b, seen } = twoInputs(
      {},
      execute(() => []),
    );
    send(a, 1000, 15_000);
    for (let i = 0; i < 60; i++) await pass(100).then(() => send(b, i));
    expect(seen.values).toEqual([[0, 1]]);
  });

  it('waits for an input that backpressure holds', async () => {
    const slow = execute((event: Event) => sleep(20_000).then(() => [event]));
    const { a, b, seen } = twoInputs({}, slow);
    send(a, 100_000);
    send(b, 3000, 4000, 5000);
    await pass(59_999);
    expect(seen.values).toEqual([]);
    await pass(10_000);
    expect(seen.values).toEqual([[0, 3]]);
  });

  it('waits for a tuple that waits for its retry', async () => {
    const input = new Subject<Event>();
    const flaky = execute((event: Event, { attempt }) => {
      if (event.time === 1000 && attempt === 1) throw new Error('not now');
      return [event];
    });
    const seen = watch(spout(input).pipe(replay({ backoff: 120_000 }), flaky, tenSeconds(), ack()));
    send(input, 1000, 2000, 50_000);
    await pass(119_999);
    expect(seen.values).toEqual([]);
    await pass(1);
    expect(seen.values).toEqual([[0, 2]]);
  });

  it('waits for tuples in stock operators', async () => {
    const { a, b, seen } = twoInputs({}, delay(20_000));
    send(a, 100_000);
    send(b, 5000);
    await pass(30_000);
    expect(seen.values).toEqual([[0, 1]]);
  });

  it('reaches a task that gets no more values', () => {
    const input = new Subject<Event>();
    const seen = watch(spout(input).pipe(fieldsGrouping('key', 16, tenSeconds()), ack()));
    input.next(at(1, 'rare'));
    input.next(at(10_000, 'common'));
    expect(seen.values).toEqual([[0, 1]]);
  });

  it('does not wait for an input that has ended or been unsubscribed from', () => {
    const [a, enough] = [new Subject<Event>(), new Subject<void>()];
    const inputs = merge(spout(a), spout([at(1)]), spout<Event>(NEVER).pipe(takeUntil(enough)));
    const seen = watch(inputs.pipe(tenSeconds(), ack()));
    send(a, 10_000);
    expect(seen.values).toEqual([]);
    enough.next();
    expect(seen.values).toEqual([[0, 1]]);
  });

  it('does not wait for a spout that feeds only another window', () => {
    const [a, b] = [new Subject<Event>(), new Subject<Event>()];
    const branch = (input: Subject<Event>) => spout(input).pipe(tenSeconds());
    const seen = watch(merge(branch(a), branch(b)).pipe(ack()));
    send(a, 1, 10_000);
    expect(seen.values).toEqual([[0, 1]]);
  });

  it('follows a spout that is subscribed to later', async () => {
    const [a, b] = [new Subject<Event>(), new Subject<Event>()];
    const seen = watch(concat(spout(a), spout(b)).pipe(tenSeconds(), ack()));
    send(a, 1);
    a.complete();
    send(b, 2, 10_000);
    expect(seen.values).toEqual([[0, 2]]);
  });

  it('follows values that perTask emits from a timer', async () => {
    const input = new Subject<Event>();
    const buffered = perTask(bufferTime<Event>(100), mergeAll());
    const seen = watch(spout(input).pipe(buffered, tenSeconds(), ack()));
    send(input, 1, 2, 10_000);
    await pass(100);
    expect(seen.values).toEqual([[0, 2]]);
    seen.stop();
  });

  describe('over partitions', () => {
    const partitioned = (partitions: Map<string, boolean>) => {
      const queue: Event[] = [];
      let wake = () => {};
      const source: Source<Event> = {
        [SOURCE]: true,
        name: 'partitioned',
        open(feed) {
          wake = () => feed.wake();
          const reader = {
            partition: '',
            partitions: () => partitions,
            read() {
              const event = queue.shift();
              if (!event) return partitions.size > 0 ? WAIT : END;
              reader.partition = event.key;
              return event;
            },
          };
          return reader;
        },
      };
      const seen = watch(spout(source).pipe(tenSeconds({ idleTimeout: 5000 }), ack()));
      const deliver = (...events: Event[]) => {
        queue.push(...events);
        wake();
      };
      return { seen, deliver };
    };

    it('waits for one with a backlog, however long, but not for one that is caught up', async () => {
      const partitions = new Map([
        ['p', false],
        ['q', false],
        ['empty', true],
      ]);
      const { seen, deliver } = partitioned(partitions);
      deliver(at(1, 'p'), at(90_000, 'p'));
      await pass(60_000);
      expect(seen.values).toEqual([]);
      deliver(at(2, 'q'), at(10_000, 'q'));
      expect(seen.values).toEqual([[0, 2]]);
    });

    it('counts new ones before the old move on, and forgets one that never gave a value', () => {
      const partitions = new Map([
        ['p', false],
        ['unassigned', false],
      ]);
      const { seen, deliver } = partitioned(partitions);
      deliver(at(1, 'p'));
      partitions.delete('unassigned');
      partitions.set('q', false);
      deliver(at(20_000, 'p'), at(20_001, 'p'), at(2, 'q'), at(10_000, 'q'));
      expect(seen.values).toEqual([[0, 2]]);
    });
  });
});

describe('a window after another', () => {
  const total = (timestamp: (window: WindowResult<number>) => number) =>
    tumblingWindow({
      size: 10,
      timestamp,
      initial: 0,
      update: (sum, window) => sum + window.value,
      emit: (sum, { start }) => [start, sum],
    });

  it.each([
    ['start', (window: WindowResult<number>) => window.start],
    ['last moment', (window: WindowResult<number>) => window.end - 1],
  ])('closes with it when stamped with its %s, though some tasks are empty', (_, timestamp) => {
    const input = new Subject<Event>();
    const perKey = tumblingWindow<Event, number>({ size: 10, timestamp: 'time', ...counting });
    const seen = watch(
      spout(input).pipe(fieldsGrouping('key', 8, perKey), total(timestamp), ack()),
    );
    for (const event of [at(1, 'a'), at(2, 'b'), at(3, 'b'), at(10, 'c')]) input.next(event);
    expect(seen.values).toEqual([[0, 3]]);
  });

  it('follows one on processing time', async () => {
    const input = new Subject<Event>();
    const perKey = slidingWindow<Event, number>({ size: 20, slide: 10, ...counting });
    const seen = watch(
      spout(input).pipe(
        fieldsGrouping('key', 8, perKey),
        total(({ end }) => end - 1),
        ack(),
      ),
    );
    for (const key of ['a', 'b', 'b']) input.next(at(0, key));
    await pass(200);
    expect(seen.values).toEqual([
      [0, 3],
      [10, 3],
    ]);
    seen.stop();
    expect(vi.getTimerCount()).toBe(0);
  });

  it('takes the values that it collected, with their own times', async () => {
    const events = Array.from({ length: 50 }, (_, time) => at(time));
    const outputs = await drain(
      spout(events).pipe(
        tumblingWindow({ size: 10, timestamp: 'time' }),
        execute((window) => window.value),
        tumblingWindow({ size: 2, timestamp: 'time', ...counting, emit: (count) => count }),
        ack(),
      ),
    );
    expect(outputs).toEqual(Array(25).fill(2));
  });

  it('waits for the left values that a join has yet to give up on', () => {
    const input = new Subject<Event>();
    const seen = watch(
      spout(input).pipe(
        join({
          key: 'key',
          isLeft: (event) => event.id >= 0,
          type: 'left',
          within: 30_000,
          timestamp: 'time',
          emit: (left) => left,
        }),
        tenSeconds(),
        ack(),
      ),
    );
    for (const event of [at(1, 'alone'), at(20_000), at(20_001, 'a', -1), at(35_000, 'b')]) {
      input.next(event);
    }
    expect(seen.values).toEqual([]);
    input.next(at(41_000, 'c'));
    expect(seen.values).toEqual([[0, 1]]);
  });

  it('gets its time through a count window', () => {
    const input = new Subject<Event>();
    const second = countWindow({ size: 2, emit: (pair: Event[]) => pair[1]! });
    const seen = watch(spout(input).pipe(second, tenSeconds(), ack()));
    send(input, 1, 2, 3, 10_000);
    expect(seen.values).toEqual([[0, 1]]);
  });
});

describe('backpressure', () => {
  function* endless(onPull: () => void) {
    for (let time = 0; ; time += 10_000) yield (onPull(), at(time));
  }

  it('from a slow bolt after a window reaches the spout', async () => {
    let pulled = 0;
    const slow = execute((result) => sleep(10).then(() => [result]));
    const seen = watch(
      spout(
        endless(() => pulled++),
        { maxPending: 10 },
      ).pipe(tenSeconds(), slow, ack()),
    );
    await pass(5000);
    expect(seen.values.length).toBeGreaterThan(400);
    expect(pulled - seen.values.length).toBeLessThan(1020);
    seen.stop();
    expect(vi.getTimerCount()).toBeLessThanOrEqual(1);
  });

  it('does not leave a large batch after a window waiting for ever', async () => {
    const sizes = batch({ size: 5000 }, (results: unknown[]) => [results.length]);
    const [size] = await drain(spout(endless(() => {})).pipe(tenSeconds(), sizes, ack(), take(1)));
    expect(size).toBeGreaterThanOrEqual(1000);
  });
});

it("waits for a partition's last value, though the partition ended as it was read", async () => {
  const events = [at(1000, 'short'), at(2000, 'long'), at(50_000, 'long'), at(60_000, 'long')];
  const source: Source<Event> = {
    [SOURCE]: true,
    name: 'partitions',
    open: () => ({
      partition: undefined,
      read() {
        const event = events.shift();
        this.partition = event?.key;
        return event ?? END;
      },
      partitions: () =>
        new Map<string, boolean | 'ended'>([
          ['short', 'ended'],
          ['long', false],
        ]),
    }),
  };
  const slowIfShort = (event: Event) =>
    event.key === 'short' ? sleep(100).then(() => [event]) : [event];
  const results = spout(source).pipe(execute(slowIfShort, { concurrency: 4 }), tenSeconds(), ack());
  expect(await drain(results)).toEqual([
    [0, 2],
    [50_000, 1],
    [60_000, 1],
  ]);
});
