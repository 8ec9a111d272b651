import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { IncidentReport } from '../../runtime/meter.ts';
import { clock } from '../model/format.ts';
import { Segments } from '../view/segments.tsx';

interface Props {
  readonly incidents: readonly IncidentReport[];
  readonly selected: string | undefined;
}

const FATES = { retry: 'retried', dead: 'dead letter', fatal: 'fatal' };

export function Incidents({ incidents, selected }: Props): VNode {
  const [filter, setFilter] = useState<'all' | 'dead'>('all');
  // A list that changes every second cannot be read or copied from.
  const [held, hold] = useState<readonly IncidentReport[]>();
  const shown = (held ?? incidents)
    .filter(({ component }) => selected === undefined || component === selected)
    .filter(({ fate }) => filter === 'all' || fate !== 'retry')
    .reverse();
  return (
    <section class="card">
      <div class="card-head">
        <h2>Recent errors{selected !== undefined && ` of ${selected}`}</h2>
        <button class="slim" onClick={() => hold(held ? undefined : incidents)}>
          {held ? 'Follow' : 'Hold'}
        </button>
        <Segments
          label="Errors shown"
          choices={{ all: 'All', dead: 'Dead letters' }}
          value={filter}
          onChange={setFilter}
        />
      </div>
      <ol class="incidents" tabIndex={0} aria-label="Recent errors">
        {shown.map(({ time, component, fate, attempts, value, error, code }) => (
          <li data-fate={fate}>
            <span class={`flag ${fate}`}>{FATES[fate]}</span>
            <b>{component}</b>
            <p>
              {error} {code && <small>{code}</small>}
            </p>
            <code>{value}</code>
            <small class="when">
              attempt {attempts} · {clock(time)}
            </small>
          </li>
        ))}
        {shown.length === 0 && <li class="muted">None so far.</li>}
      </ol>
    </section>
  );
}
