// Nothing here is annotated: each type must be inferred.
import {
  bufferTime,
  delay,
  filter,
  map,
  mergeAll,
  mergeMap,
  of,
  pairwise,
  pipe,
  scan,
  type Observable,
} from 'rxjs';
import {
  ack,
  allGrouping,
  batch,
  customGrouping,
  directGrouping,
  execute,
  fieldsGrouping,
  globalGrouping,
  localOrShuffleGrouping,
  noneGrouping,
  partialKeyGrouping,
  perKey,
  perTask,
  perTuple,
  replay,
  shuffleGrouping,
  spout,
  stateful,
  Topology,
  type DeadLetter,
  type Handle,
  type Tuple,
} from 'rxstorm';
import { expectTypeOf } from 'vitest';

interface Click {
  userId: string;
  page: string;
  cost: number;
}
declare const clicks$: Observable<Click>;
declare const sentences: string[];

// Groupings, on plain values and on tuples.
expectTypeOf(
  clicks$.pipe(fieldsGrouping('userId', 4, perKey(scan((sum, click) => sum + click.cost, 0)))),
).toEqualTypeOf<Observable<number>>();
expectTypeOf(
  spout(clicks$).pipe(
    fieldsGrouping(
      ['userId', 'page'],
      4,
      perKey(
        map((click) => click.cost),
        pairwise(),
        { ttl: 1 },
      ),
    ),
  ),
).toEqualTypeOf<Observable<Tuple<[number, number]>>>();
expectTypeOf(
  clicks$.pipe(
    allGrouping(
      2,
      filter((click) => click.cost > 0),
    ),
    partialKeyGrouping((click) => click.page, 2, delay(1)),
    directGrouping(
      (click, count) => click.cost % count,
      2,
      map((click) => click.page),
    ),
    customGrouping(
      (page, { count }) => page.length % count,
      2,
      map((page) => page.length),
    ),
    localOrShuffleGrouping(
      2,
      map((length) => length.toFixed()),
    ),
    noneGrouping(
      2,
      map((text) => text.length),
    ),
    globalGrouping(2, (lengths, { taskIndex }) =>
      lengths.pipe(map((length) => [taskIndex, length])),
    ),
  ),
).toEqualTypeOf<Observable<number[]>>();

const total = perKey(scan((sum, click: Click) => sum + click.cost, 0));
expectTypeOf(clicks$.pipe(fieldsGrouping('userId', 4, total))).toEqualTypeOf<Observable<number>>();

// A function that is typed for values also serves tuples.
declare const costOf: (click: Click) => number;
expectTypeOf(
  spout(clicks$).pipe(
    fieldsGrouping(
      costOf,
      2,
      execute((click) => [click]),
    ),
    partialKeyGrouping(
      costOf,
      2,
      execute((click) => [click]),
    ),
    directGrouping(
      costOf,
      2,
      execute((click) => [click]),
    ),
    customGrouping(
      costOf,
      2,
      execute((click) => [click.page]),
    ),
    ack(),
  ),
).toEqualTypeOf<Observable<string>>();

// Word count.
expectTypeOf(
  spout(sentences).pipe(
    replay({ retries: 3 }),
    shuffleGrouping(
      8,
      execute((line) => line.split(' ')),
    ),
    fieldsGrouping(
      (word) => word,
      12,
      stateful({
        initial: 0,
        update: (count) => count + 1,
        emit: (count, word) => ({ word, count }),
      }),
    ),
    ack(),
  ),
).toEqualTypeOf<Observable<{ word: string; count: number }>>();

// Each kind of bolt.
expectTypeOf(
  spout(clicks$, { onAck: (click) => click.userId.length }).pipe(
    replay({ deadLetter: ({ value }) => value.userId }),
    execute(async (click, { signal }) => (signal.aborted ? undefined : [click.page]), {
      concurrency: 4,
    }),
    perTuple(
      filter((page) => page !== ''),
      mergeMap((page) => of(page.length)),
      { concurrency: 2 },
    ),
    perTask(pairwise()),
    batch({ size: 10 }, async (pairs) => pairs.map(([a, b]) => a > b)),
    ack(),
  ),
).toEqualTypeOf<Observable<boolean>>();
expectTypeOf(
  spout(sentences).pipe(
    execute((line) => console.log(line)),
    ack(),
  ),
).toEqualTypeOf<Observable<never>>();
expectTypeOf(
  spout(sentences).pipe(
    batch({}, async () => {}),
    ack(),
  ),
).toEqualTypeOf<Observable<never>>();

// Operators infer their input with or without options after them.
declare const save: (letter: DeadLetter) => void;
expectTypeOf(
  spout(sentences).pipe(
    replay({ deadLetter: save }),
    perTuple(
      filter((line) => line !== ''),
      map((line) => line.length),
    ),
    perTask(
      delay(1),
      filter((length) => length > 1),
      map((length) => length.toFixed()),
    ),
    fieldsGrouping(
      String,
      2,
      perKey(
        delay(1),
        map((text) => text.length),
      ),
    ),
    perTuple(
      map((length) => length > 2),
      { concurrency: 2 },
    ),
    ack(),
  ),
).toEqualTypeOf<Observable<boolean>>();

// State as a draft, from a factory, and with outputs left out.
expectTypeOf(
  spout(clicks$).pipe(
    stateful({
      key: 'userId',
      initial: () => ({ pages: new Set<string>(), total: 0 }),
      update(state, click) {
        state.pages.add(click.page);
        state.total += click.cost;
      },
    }),
    stateful({
      initial: 0,
      update: (most, { total }) => Math.max(most, total),
      emit: (most) => (most > 9 ? most : undefined),
    }),
    ack(),
  ),
).toEqualTypeOf<Observable<number>>();

// Bolts compose with pipe, and tuples pass through stock operators and hand-written bolts.
expectTypeOf(
  spout(sentences).pipe(
    shuffleGrouping(
      2,
      pipe(
        execute((line) => line.split(' ')),
        execute((word) => [word.length]),
      ),
    ),
    bufferTime(5),
    mergeAll(),
    map((tuple) => {
      const child = tuple.emit(tuple.value > 3);
      tuple.ack();
      return child;
    }),
    ack(),
  ),
).toEqualTypeOf<Observable<boolean>>();

// Sources.
declare const generator: AsyncGenerator<number>;
declare const stream: ReadableStream<Date>;
expectTypeOf(spout(generator)).toEqualTypeOf<Observable<Tuple<number>>>();
expectTypeOf(spout(stream)).toEqualTypeOf<Observable<Tuple<Date>>>();
expectTypeOf(spout(Promise.resolve('a'))).toEqualTypeOf<Observable<Tuple<string>>>();

// A topology.
const topology = new Topology('word-count', { workers: 2 });
const lines = topology.spout('sentences', sentences, { executors: 5 });
const words = topology.bolt(
  'split',
  lines.shuffleGrouping(),
  execute((line) => line.split(' ')),
  { executors: 8 },
);
const counts = topology.bolt(
  'count',
  words.fieldsGrouping((word) => word),
  stateful({ initial: 0, update: (count) => count + 1, emit: (count, word) => ({ word, count }) }),
  { executors: 12 },
);
expectTypeOf(counts).toEqualTypeOf<Handle<{ word: string; count: number }>>();
