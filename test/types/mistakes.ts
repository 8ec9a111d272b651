// Each likely mistake must be a type error, on the line that makes it.
import { filter, map, type Observable } from 'rxjs';
import {
  ack,
  batch,
  execute,
  fieldsGrouping,
  perTuple,
  replay,
  spout,
  stateful,
  Topology,
} from 'rxstorm';

declare const clicks$: Observable<{ userId: string; cost: number }>;
const lines$ = spout(['a b']);
const pass = <T>(value: T): T[] => [value];

// @ts-expect-error There is no such field.
clicks$.pipe(fieldsGrouping('user', 4, map(String)));
// @ts-expect-error Nor in a list.
clicks$.pipe(fieldsGrouping(['userId', 'page'], 4, map(String)));
// @ts-expect-error Keys are read from the tuple's value.
spout(clicks$).pipe(fieldsGrouping('value', 4, execute(pass)));
// @ts-expect-error A string has no fields to group by.
lines$.pipe(fieldsGrouping('length', 4, execute(pass)));
// @ts-expect-error There is no such field to keep state by.
spout(clicks$).pipe(stateful({ key: 'user', initial: 0, update: (n) => n + 1 }));

// @ts-expect-error A stock operator sees tuples, not their values.
lines$.pipe(filter((line) => line.includes('a')));
// @ts-expect-error Its plain outputs cannot be acked.
lines$.pipe(map(String), ack());
// @ts-expect-error A bolt needs a spout.
clicks$.pipe(execute(pass));
// @ts-expect-error So does replay.
clicks$.pipe(replay());
// @ts-expect-error Trees end at the first ack.
lines$.pipe(ack(), ack());

// @ts-expect-error The outputs go in an array.
lines$.pipe(execute((line) => line.toUpperCase()));
// @ts-expect-error Also when they are awaited.
lines$.pipe(execute(async (line) => line.length));
// @ts-expect-error And from a batch.
lines$.pipe(batch({}, (lines) => lines.length));
// @ts-expect-error perTuple takes operators, not a function of values.
lines$.pipe(perTuple((line: string) => line.length));

// @ts-expect-error update returns the state's own type.
lines$.pipe(stateful({ initial: 0, update: (_, line) => line }));
// @ts-expect-error update is synchronous.
lines$.pipe(stateful({ initial: 0, update: async (n) => n + 1 }));
// @ts-expect-error push returns a number, which is no list.
lines$.pipe(stateful({ initial: [''], update: (list, line) => list.push(line) }));
// @ts-expect-error There is no such option.
lines$.pipe(replay({ retry: 3 }));

const topology = new Topology('clicks');
const clicks = topology.spout('clicks', clicks$);
// @ts-expect-error There is no such field.
clicks.fieldsGrouping('user');
// @ts-expect-error A topology's bolt is not a stock operator.
topology.bolt('b', clicks.shuffleGrouping(), map(String));
