import type { VNode } from 'preact';
import { latency, most, short, sum } from '../model/format.ts';
import type { Part } from '../model/parts.ts';
import type { Point } from '../model/trend.ts';
import { Chart } from './chart.tsx';

interface Props {
  readonly points: readonly Point[];
  /** The spouts, or one component. Rates add up, and the slowest gives the latency. */
  readonly parts: readonly Part[];
}

export function History({ points, parts }: Props): VNode {
  const times = points.map(({ time }) => time);
  const over = (name: Exclude<keyof Point, 'time'>, merge: typeof sum): number[] =>
    points.map((point) => merge(parts.map(({ index }) => point[name][index]!)));
  const bolt = parts[0]!.kind === 'bolt';
  return (
    <div class="charts">
      <Chart
        title={bolt ? 'Tuples per second' : 'Trees per second'}
        times={times}
        format={short}
        lines={[
          { label: 'acked', color: '#6366f1', values: over('acked', sum) },
          { label: 'failed', color: '#f43f5e', values: over('failed', sum) },
        ]}
      />
      <Chart
        title={bolt ? 'Latency of its own work' : 'Latency from emit to ack'}
        times={times}
        format={latency}
        lines={[
          { label: 'p50', color: '#06b6d4', values: over('p50', most).map((ms) => ms || null) },
          { label: 'p99', color: '#f59e0b', values: over('p99', most).map((ms) => ms || null) },
        ]}
      />
    </div>
  );
}
