import type { ComponentChildren, VNode } from 'preact';
import { SKEWED } from '../model/findings.ts';
import { most, percent, short } from '../model/format.ts';
import type { Part } from '../model/parts.ts';

interface StatProps {
  readonly label: string;
  readonly value: string;
  readonly note?: ComponentChildren;
  readonly tone?: 'good' | 'warn' | 'bad' | false;
}

/** One headline figure, for a `<dl class="stats">`. */
export function Stat({ label, value, note, tone }: StatProps): VNode {
  return (
    <div class={`stat ${tone || ''}`} data-stat={label}>
      <dt>{label}</dt>
      <dd class="value">{value}</dd>
      {note && <dd class="note">{note}</dd>}
    </div>
  );
}

export function Gauge({ share }: { readonly share: number }): VNode {
  return (
    <span class={`gauge ${share >= 0.8 ? 'warn' : ''}`}>
      <span class="track">
        <i style={{ width: percent(share) }} />
      </span>
      <span>{percent(share)}</span>
    </span>
  );
}

const MAX_BARS = 32;

/** A bar for each task's rate. Where there are too many, a bar is the busiest of several. */
export function TaskBars({ part: { tasks, skew = 1 } }: { readonly part: Part }): VNode {
  const size = Math.ceil(tasks.length / MAX_BARS);
  const bars = Array.from({ length: Math.ceil(tasks.length / size) }, (_, index) =>
    tasks.slice(index * size, (index + 1) * size).reduce((a, b) => (b.rate > a.rate ? b : a)),
  );
  const top = most(bars.map(({ rate }) => rate));
  // Even bars stay low, so that only a skew stands out.
  const full = top * Math.max(1, 2 / skew);
  return (
    <span class="task-bars" aria-hidden="true">
      {bars.map(({ rate, taskId }) => (
        <i
          class={rate === top && skew >= SKEWED ? 'hot' : ''}
          style={{ height: percent(rate / (full || 1)) }}
          title={`task ${taskId}: ${short(rate)}/s`}
        />
      ))}
    </span>
  );
}
