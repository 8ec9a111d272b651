import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { plural, short, whole } from '../../../lib/dashboard/model/format.ts';
import { partsOf } from '../../../lib/dashboard/model/parts.ts';
import { isOver, Trend, type Point, type Reading } from '../../../lib/dashboard/model/trend.ts';
import { Stat } from '../../../lib/dashboard/view/figures.tsx';
import { TopologyGraph } from '../../../lib/dashboard/view/graph.tsx';
import { History } from '../../../lib/dashboard/view/history.tsx';
import { Placement } from '../../../lib/dashboard/view/placement.tsx';
import type { Text } from '../text.ts';
import { Slider } from '../widgets.tsx';
import { miscounted, startRace, type Race } from './race.ts';

interface Progress {
  readonly reading: Reading;
  readonly points: readonly Point[];
  /** Known once the run has finished. */
  readonly wrong: number | undefined;
}

const SECONDS = 20;
const CORES = navigator.hardwareConcurrency;

export function FullSpeed({ text }: { readonly text: Text }): VNode {
  const [workers, setWorkers] = useState(Math.min(4, Math.max(2, CORES - 1)));
  const [race, setRace] = useState<Race>();
  const [progress, setProgress] = useState<Progress>();
  const [error, setError] = useState('');
  const running = race !== undefined && !isOver(race.run.status);
  useEffect(() => {
    if (!race) return;
    const deadline = setTimeout(() => void race.run.stop(), SECONDS * 1000);
    return () => clearTimeout(deadline);
  }, [race]);

  const start = (): void => {
    const started = startRace({ lines: text.lines, workers });
    const trend = new Trend();
    setError('');
    setProgress(undefined);
    setRace(started);
    started.run.done.catch((cause: Error) => setError(cause.message));
    started.run.metrics.subscribe((metrics) => {
      const wrong =
        metrics.status === 'finished' ? miscounted(started.counts, text.lines, metrics) : undefined;
      setProgress({ reading: trend.add(metrics), points: trend.points, wrong });
    });
  };
  return (
    <section id="speed">
      <div class="intro">
        <h2>Full speed, on Web Workers</h2>
        <p class="muted">
          Word count with no delays: {text.name}, over and over for {SECONDS} seconds. Each line is
          still a tree that is acked, and each word goes to the thread that holds its count.
        </p>
      </div>
      <div class="card race">
        <div class="race-head">
          <Slider label="Web Workers" min={1} max={8} value={workers} onChange={setWorkers} />
          <button class="primary" onClick={() => (running ? void race.run.stop() : start())}>
            {running ? 'Stop' : 'Run'}
          </button>
          <small>This device has {plural(CORES, 'core')}.</small>
          {error && (
            <p class="alert" role="alert">
              {error}
            </p>
          )}
        </div>
        {race && progress && <Figures race={race} {...progress} />}
      </div>
    </section>
  );
}

function Figures({ race: { run }, reading, points, wrong }: Progress & { race: Race }): VNode {
  const { description } = run;
  const { plan, status } = reading.metrics;
  const parts = partsOf(description, reading);
  const [lines, , count] = parts;
  return (
    <>
      <dl class="stats">
        <Stat
          label="Words per second"
          value={short(count!.rates.acked)}
          note={`${isOver(status) ? 'on average, ' : ''}on ${plural(plan.workers.length, 'worker')}`}
        />
        <Stat
          label="Lines acked"
          value={whole(lines!.figures.acked)}
          note={`${whole(lines!.figures.pending)} trees open`}
        />
        <Stat label="Words counted" value={whole(count!.figures.acked)} note={status} />
        <Stat
          label="Against a plain count"
          value={wrong === undefined ? '…' : wrong === 0 ? 'Exact' : `${whole(wrong)} off`}
          tone={wrong !== undefined && (wrong === 0 ? 'good' : 'bad')}
          note="checked word by word at the end"
        />
      </dl>
      <TopologyGraph description={description} parts={parts} rates={reading.edges} findings={[]} />
      <div class="result">
        <History points={points} parts={[lines!]} />
      </div>
      <div class="result">
        <Placement description={description} plan={plan} />
      </div>
    </>
  );
}
