import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { findingsOf, type Finding } from '../model/findings.ts';
import { duration, plural } from '../model/format.ts';
import { partsOf } from '../model/parts.ts';
import { isOver } from '../model/trend.ts';
import { TopologyGraph } from '../view/graph.tsx';
import { History } from '../view/history.tsx';
import { Placement } from '../view/placement.tsx';
import { setToken, useConnection, type Connection, type Live } from './connection.ts';
import { Controls } from './controls.tsx';
import { Incidents } from './incidents.tsx';
import { Summary } from './summary.tsx';
import { Tables } from './tables.tsx';

const SILENCE = 10_000;

export function App(): VNode {
  const { live, fault } = useConnection();
  if (fault?.code === 'UNAUTHORIZED') return <SignIn />;
  if (live) return <Dashboard live={live} fault={fault} />;
  return (
    <main class="gate">
      <p role="status">{fault?.message ?? 'Connecting…'}</p>
    </main>
  );
}

function SignIn(): VNode {
  const [token, setText] = useState('');
  const submit = (event: Event): void => {
    event.preventDefault();
    setToken(token);
    location.reload();
  };
  return (
    <main class="gate">
      <form class="card" onSubmit={submit}>
        <img src="icon.svg" alt="" width="36" height="36" />
        <label for="token">This dashboard needs the token that it was started with.</label>
        <input
          id="token"
          type="password"
          required
          onInput={(event) => setText(event.currentTarget.value)}
        />
        <button class="primary">Open</button>
      </form>
    </main>
  );
}

function Dashboard({ live, fault }: { live: Live; fault: Connection['fault'] }): VNode {
  const { description, reading, points } = live;
  const { metrics, failure } = reading;
  const [chosen, select] = useState<string>();
  const parts = partsOf(description, reading);
  const findings = findingsOf(parts, metrics);
  const focus = parts.find(({ id }) => id === chosen);
  const selected = focus?.id;
  const spouts = parts.filter(({ kind }) => kind !== 'bolt');
  const status = fault ? 'disconnected' : metrics.status;
  useEffect(
    () => void (document.title = `${metrics.name} · ${status} · rxstorm`),
    [metrics.name, status],
  );
  return (
    <>
      <header class="top">
        <img src="icon.svg" alt="rxstorm" width="30" height="30" />
        <h1>{metrics.name}</h1>
        <span class="status" data-status={status} role="status">
          {status}
        </span>
        <span class="muted facts">
          {duration(metrics.uptime)} · {plural(metrics.plan.workers.length, 'worker')} ·{' '}
          {plural(metrics.tasks.length, 'task')}
        </span>
        <Controls description={description} metrics={metrics} offline={fault !== undefined} />
      </header>
      <main>
        {fault && (
          <p class="alert" role="alert">
            {fault.message} These are the last figures that it sent.
          </p>
        )}
        {failure && (
          <p class="alert" role="alert">
            The run failed: {failure.message} {failure.code && <small>{failure.code}</small>}
          </p>
        )}
        {!fault && !isOver(metrics.status) && <Silence since={metrics.time} />}
        <Summary parts={parts} metrics={metrics} />
        <section class="card topology" aria-label="Topology">
          <TopologyGraph
            description={description}
            parts={parts}
            rates={reading.edges}
            findings={findings}
            selected={selected}
            onSelect={select}
          />
          <Findings findings={findings} over={isOver(metrics.status)} onSelect={select} />
        </section>
        <section class="card">
          <div class="card-head">
            <h2>{selected ?? 'All spouts'}</h2>
            {focus ? (
              <button class="slim" onClick={() => select(undefined)}>
                Show all
              </button>
            ) : (
              <small>Select a component to see its charts, tasks and errors</small>
            )}
          </div>
          <div class="card-body">
            <History points={points} parts={focus ? [focus] : spouts} />
          </div>
        </section>
        <Tables parts={parts} plan={metrics.plan} selected={selected} onSelect={select} />
        <Incidents incidents={metrics.incidents} selected={selected} />
        <section class="card">
          <div class="card-head">
            <h2>Placement</h2>
            <small>executors, with their task ids</small>
          </div>
          <div class="card-body">
            <Placement description={description} plan={metrics.plan} selected={selected} />
          </div>
        </section>
      </main>
      <footer>
        <a href="metrics">Prometheus</a> <a href="api/metrics">JSON</a>{' '}
        <a href="licenses.txt">Licences</a>
      </footer>
    </>
  );
}

/** A bolt that blocks the run's own thread also blocks the server, which then cannot say so. */
function Silence({ since }: { since: number }): VNode | null {
  const [silence, setSilence] = useState(0);
  useEffect(() => {
    const start = Date.now();
    const timer = setInterval(() => setSilence(Date.now() - start), SILENCE);
    setSilence(0);
    return () => clearInterval(timer);
  }, [since]);
  if (silence === 0) return null;
  return (
    <p class="alert" role="alert">
      No new figures for {duration(silence)}. A thread of the run may be blocked, or its
      metricsInterval may be long.
    </p>
  );
}

interface FindingsProps {
  readonly findings: readonly Finding[];
  readonly over: boolean;
  readonly onSelect: (id: string) => void;
}

function Findings({ findings, over, onSelect }: FindingsProps): VNode {
  return (
    <ul class="findings" aria-label="Findings">
      {over && <li class="muted">The run has ended. Rates are averages over all of it.</li>}
      {findings.map(({ kind, component, text }) => (
        <li key={`${kind} ${component}`} data-finding={kind}>
          <span class={`flag ${kind}`}>{kind}</span>
          <button class="link" onClick={() => onSelect(component)}>
            {component}
          </button>
          <span class="muted">{text}</span>
        </li>
      ))}
      {!over && findings.length === 0 && (
        <li class="muted">No bolt is saturated, stuck or skewed.</li>
      )}
    </ul>
  );
}
