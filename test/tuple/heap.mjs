// Prints how far the live heap has grown while each pipe is still subscribed. Needs --expose-gc.
import { count, map, pipe, Subject } from 'rxjs';
import { TestScheduler } from 'rxjs/testing';
import { ack, execute, fieldsGrouping, perKey, replay, spout, stateful } from 'rxstorm';

const growth = {};

function heap() {
  globalThis.gc();
  return process.memoryUsage().heapUsed / 1e6;
}

/** Sends distinct keys through `bolt`, then measures before and after all its timers have run. */
function measure(keys, bolt, record) {
  new TestScheduler(() => {}).run(({ flush }) => {
    const input = new Subject();
    const subscription = spout(input)
      .pipe(
        replay(),
        fieldsGrouping((key) => key, 4, bolt),
        ack(),
      )
      .subscribe();
    const start = heap();
    for (let key = 0; key < keys; key++) input.next(key);
    const before = heap() - start;
    flush();
    record(heap() - start, before);
    if (subscription.closed) throw new Error('the pipe ended early');
    subscription.unsubscribe();
  });
}

const failure = new Error('try again');
const child = map((tuple) => {
  const output = tuple.emit(tuple.value);
  tuple.ack();
  return output;
});

for (const [name, keys, bolt] of [
  ['a million keys through stateless tasks', 1_000_000, execute((key) => [key])],
  [
    'retries of many keys',
    50_000,
    execute((_, { attempt }) => {
      if (attempt === 1) throw failure;
    }),
  ],
  ['hand-written bolts', 50_000, pipe(child, child)],
]) {
  measure(keys, bolt, (after) => (growth[name] = after));
}

for (const { name, keys, bolt } of [
  {
    name: 'stateful',
    keys: 50_000,
    bolt: stateful({ initial: 0, update: (n) => n + 1, ttl: 1000 }),
  },
  { name: 'perKey', keys: 10_000, bolt: perKey(count(), { ttl: 1000 }) },
]) {
  measure(keys, bolt, (after, before) => {
    growth[`${name} before the ttl`] = before;
    growth[`${name} after the ttl`] = after;
  });
}

console.log(JSON.stringify(growth));
