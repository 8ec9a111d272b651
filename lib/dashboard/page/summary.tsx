import type { VNode } from 'preact';
import type { Metrics } from '../../runtime/metrics.ts';
import { duration, latency, most, plural, short, sum, whole } from '../model/format.ts';
import type { Part } from '../model/parts.ts';
import { Stat } from '../view/figures.tsx';

export function Summary({ parts, metrics }: { parts: readonly Part[]; metrics: Metrics }): VNode {
  const { checkpoint, restarts, time } = metrics;
  const spouts = parts.filter(({ kind }) => kind !== 'bolt');
  const total = (
    among: readonly Part[],
    name: 'acked' | 'pending' | 'lag' | 'retried' | 'timedOut' | 'deadLettered' | 'received',
  ): number => sum(among.map(({ figures }) => figures[name] ?? 0));
  const slowest = (name: 'p50' | 'p99'): string =>
    latency(most(spouts.map(({ figures }) => figures.latency[name])));
  const [retried, dead] = [total(parts, 'retried'), total(parts, 'deadLettered')];
  return (
    <dl class="card stats">
      <Stat
        label="Throughput"
        value={`${short(sum(spouts.map(({ rates }) => rates.acked)))}/s`}
        note={`${plural(total(spouts, 'acked'), 'tree')} acked`}
      />
      <Stat label="Latency" value={slowest('p50')} note={`p99 ${slowest('p99')}`} />
      <Stat
        label="Open trees"
        value={whole(total(spouts, 'pending'))}
        note={`of ${whole(total(spouts, 'received'))} read`}
      />
      {spouts.some(({ figures }) => figures.lag !== undefined) && (
        <Stat label="Lag" value={whole(total(spouts, 'lag'))} note="unread at the source" />
      )}
      <Stat
        label="Retries"
        value={whole(retried)}
        tone={retried > 0 && 'warn'}
        note={plural(total(parts, 'timedOut'), 'timeout')}
      />
      <Stat
        label="Dead letters"
        value={whole(dead)}
        tone={dead > 0 && 'bad'}
        note="out of retries"
      />
      {checkpoint && (
        <Stat
          label="Checkpoints"
          value={whole(checkpoint.count)}
          note={`${duration(time - checkpoint.time)} ago: ${plural(checkpoint.changedKeys, 'key')}, ${latency(checkpoint.duration)}`}
        />
      )}
      <Stat
        label="Restarts"
        value={whole(restarts)}
        tone={restarts > 0 && 'warn'}
        note="workers replaced"
      />
    </dl>
  );
}
