import { keyedBy } from '../grouping/keyed-by.ts';
import type { Bolt } from '../tuple/bolt.ts';
import { connect, stageOutput } from '../tuple/stage.ts';
import { refuseWithoutTimestamp, type TimeOptions } from './options.ts';
import { TimedBolt } from './timed-bolt.ts';
import { timestampReader } from './timestamp.ts';
import type { Entry, Windowing } from './windowing.ts';

/** The bolt that runs a kind of window or join, from options that have been checked. */
export function timedOperator<In, E extends Entry, Result, Out, Late>(
  operator: string,
  options: TimeOptions<In, Late>,
  windowing: Windowing<In, E, Result>,
  emit: (result: Result) => Out | undefined,
): Bolt<In, Out | Late> {
  const { timestamp, lag = 0, idleTimeout = 30_000, late } = options;
  const { key, volatile = false, name = operator } = options;
  if (timestamp === undefined)
    refuseWithoutTimestamp(operator, options as TimeOptions<never, Late>);
  const eventTime =
    timestamp === undefined
      ? undefined
      : { timestamp: timestampReader(timestamp), lag, idleTimeout };
  const parts = { name, volatile, windowing, emit, eventTime, late };
  const bolt: Bolt<In, Out | Late> = (source) =>
    stageOutput(name, (out, scope) => {
      const id = scope.task.context.component + scope.task.nextPlace();
      const { input } = new TimedBolt<In, E, Result, Out | Late>(scope, id, parts, out);
      // The trees of the input end here, so they reach no clock further down.
      connect(source, input, { ...scope, clocks: eventTime ? [id] : [] });
    });
  return keyedBy(name, key, bolt);
}
