import type { OperatorFunction } from 'rxjs';
import { AckSink } from '../lib/bolt/ack.ts';
import { connect, scoped } from '../lib/tuple/stage.ts';
import type { Tuple } from '../lib/tuple/tuple.ts';

/**
 * Ends a pipe of tuples: hands each value on, then acks it.
 *
 * @example
 * spout(lines).pipe(execute(parse), ack()).subscribe(console.log)
 */
export function ack<T>(): OperatorFunction<Tuple<T>, T> {
  return (source) =>
    scoped((subscriber, scope) => connect(source, new AckSink(subscriber, scope), scope));
}
