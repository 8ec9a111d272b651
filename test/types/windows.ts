// Nothing here is annotated: each type must be inferred.
import { merge, type Observable } from 'rxjs';
import {
  ack,
  countWindow,
  fieldsGrouping,
  join,
  sessionWindow,
  slidingWindow,
  spout,
  toStream,
  Topology,
  tumblingWindow,
  type CountResult,
  type WindowResult,
} from 'rxstorm';
import { expectTypeOf } from 'vitest';

type Order = { id: string; total: number; time: number };
type Payment = { id: string; card: string; time: Date };
declare const orders: Order[];
declare const payments: Payment[];

expectTypeOf(
  spout(orders).pipe(tumblingWindow({ size: 1, timestamp: 'time' }), ack()),
).toEqualTypeOf<Observable<WindowResult<Order[]>>>();

const sums = spout(orders).pipe(
  fieldsGrouping(
    'id',
    4,
    slidingWindow({
      size: 10,
      slide: 1,
      timestamp: (order) => order.time,
      initial: 0,
      update: (sum, order) => sum + order.total,
      merge: (a, b) => a + b,
    }),
  ),
  ack(),
);
expectTypeOf(sums).toEqualTypeOf<Observable<WindowResult<number>>>();

const lengths = spout(orders).pipe(
  sessionWindow({ gap: 1, timestamp: 'time', emit: (all) => all.length, late: () => {} }),
  ack(),
);
expectTypeOf(lengths).toEqualTypeOf<Observable<number>>();

const tallies = spout(orders).pipe(
  countWindow({
    size: 2,
    key: 'id',
    initial: { sum: 0 },
    update: (tally, { total }) => void (tally.sum += total),
  }),
  ack(),
);
expectTypeOf(tallies).toEqualTypeOf<Observable<CountResult<{ sum: number }>>>();

const both = merge(spout(orders), spout(payments));
const paid = both.pipe(
  join({ key: 'id', isLeft: (value) => 'total' in value, within: 1, timestamp: 'time' }),
  ack(),
);
paid.subscribe(({ left, right }) =>
  expectTypeOf([left, right] as const).toEqualTypeOf<readonly [Order, Payment]>(),
);

const cards = both.pipe(
  fieldsGrouping(
    'id',
    2,
    join({
      isLeft: (value) => 'total' in value,
      within: 1,
      type: 'left',
      emit: (order, payment) => ({ total: order.total, card: payment?.card }),
    }),
  ),
  ack(),
);
expectTypeOf(cards).toEqualTypeOf<Observable<{ total: number; card: string | undefined }>>();

const topology = new Topology('types');
const inputs = [
  topology.spout('orders', orders).fieldsGrouping('id'),
  topology.spout('payments', payments).fieldsGrouping('id'),
];
const joined = topology.bolt(
  'join',
  inputs,
  join({
    isLeft: (value) => 'total' in value,
    within: 1,
    timestamp: 'time',
    emit: (order, payment) => `${order.total} ${payment.card}`,
    late: (value) => [toStream('late', value)],
  }),
);
expectTypeOf(topology.run().output(joined)).toEqualTypeOf<Observable<string>>();
expectTypeOf(topology.run().output(joined.stream('late'))).toEqualTypeOf<
  Observable<Order | Payment>
>();

// @ts-expect-error There is no such field.
spout(orders).pipe(tumblingWindow({ size: 1, timestamp: 'when' }));
spout(orders).pipe(
  // @ts-expect-error The late function gives an array of outputs, or nothing.
  tumblingWindow({ size: 1, timestamp: 'time', late: (order) => orders.push(order) }),
);

// A join that is made apart from its input takes its types from its functions.
const apart = join({
  isLeft: (value: Order | Payment) => 'total' in value,
  within: 1,
  emit: (order, payment) => order.total + payment.card,
});
expectTypeOf(both.pipe(apart, ack())).toEqualTypeOf<Observable<string>>();
expectTypeOf(topology.run().output(topology.bolt('apart', inputs, apart))).toEqualTypeOf<
  Observable<string>
>();
// @ts-expect-error Its input has another type.
spout([1]).pipe(apart);
