import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { most, percent, sum, whole } from '../../../lib/dashboard/model/format.ts';
import { Stat } from '../../../lib/dashboard/view/figures.tsx';
import { SAMPLE, type Text } from '../text.ts';
import { Code } from '../widgets.tsx';
import { codeOf } from './code.ts';
import { Controls } from './controls.tsx';
import { LESSONS, type Lesson, type Settings } from './settings.ts';
import { Simulation, type Frame } from './simulation.ts';
import { CALM, Stage } from './stage.tsx';
import { TopWords } from './top-words.tsx';

/** The settings that a lesson's text depends on. */
const PREMISES = ['grouping', 'from', 'skew', 'failures', 'slow'] as const;
const OWN_SETTINGS =
  'These settings are your own. Pause to let the open trees finish, or pick a lesson above.';

const linked = (): Lesson | undefined => LESSONS.find(({ id }) => location.hash === `#${id}`);

export function Lab({ text }: { readonly text: Text }): VNode {
  const [lesson, setLesson] = useState(() => linked() ?? LESSONS[0]!);
  const [settings, setSettings] = useState(lesson.settings);
  const [round, setRound] = useState(0);
  const [frame, setFrame] = useState<Frame>();
  const [picked, pick] = useState<string>();
  const followed = picked ?? text.commonest;
  const { grouping, splitTasks, countTasks, from } = settings;
  const strayed = PREMISES.some((name) => settings[name] !== lesson.settings[name]);

  useEffect(() => {
    const simulation = new Simulation(text, text === SAMPLE, settings, CALM.matches ? 1000 : 200);
    const watching = simulation.run.metrics.subscribe((metrics) =>
      setFrame({ simulation, metrics }),
    );
    return () => {
      watching.unsubscribe();
      void simulation.run.kill();
    };
  }, [text, round, grouping, splitTasks, countTasks, from]);
  useEffect(() => {
    if (frame) frame.simulation.settings = settings;
  }, [settings, frame?.simulation]);
  useEffect(() => pick(undefined), [text]);

  const restart = (): void => setRound((count) => count + 1);
  const open = (next: Lesson | undefined): void => {
    if (!next) return;
    history.replaceState(null, '', `#${next.id}`);
    setLesson(next);
    setSettings(next.settings);
    restart();
  };
  useEffect(() => {
    const follow = (): void => open(linked());
    addEventListener('hashchange', follow);
    return () => removeEventListener('hashchange', follow);
  }, []);
  const change = (changes: Partial<Settings>): void =>
    setSettings((before) => ({ ...before, ...changes }));

  return (
    <section class="lab" aria-label="Word count">
      <div class="lessons" role="group" aria-label="Lessons">
        {LESSONS.map((each, index) => (
          <button aria-pressed={each === lesson && !strayed} onClick={() => open(each)}>
            <i aria-hidden="true">{index + 1}</i>
            {each.title}
          </button>
        ))}
      </div>
      <div class="card show">
        <div class="lesson">
          <p aria-live="polite">{strayed ? OWN_SETTINGS : lesson.text}</p>
          {frame && <Transport frame={frame} onRestart={restart} />}
        </div>
        {frame && (
          <>
            <Stage frame={frame} followed={followed} />
            <TopWords counts={frame.simulation.counts} followed={followed} onFollow={pick} />
            <Score frame={frame} />
          </>
        )}
      </div>
      <div class="card workbench">
        <Controls settings={settings} onChange={change} />
        <Code source={codeOf(settings)} />
      </div>
    </section>
  );
}

function Transport({ frame, onRestart }: { frame: Frame; onRestart: () => void }): VNode {
  const { run } = frame.simulation;
  const paused = run.status === 'inactive';
  const [, redraw] = useState(0);
  const toggle = (): void => {
    if (paused) run.activate();
    else run.deactivate();
    redraw((count) => count + 1);
  };
  return (
    <div class="buttons">
      <button class={paused ? 'primary' : ''} disabled={run.status === 'finished'} onClick={toggle}>
        {paused ? 'Resume' : 'Pause'}
      </button>
      <button onClick={onRestart}>Restart</button>
    </div>
  );
}

function Score({ frame: { simulation, metrics } }: { frame: Frame }): VNode {
  const { read, counted, twice, lost } = simulation.audit();
  const loads = metrics.tasks
    .filter(({ component }) => component === 'count')
    .map(({ received }) => received);
  const busiest = most(loads) / (sum(loads) || 1);
  const retries = sum(metrics.components.map(({ retried }) => retried));
  const exact = twice + lost === 0;
  const settled = read > 0 && counted === read;
  return (
    <dl class="stats">
      <Stat
        label="Words read"
        value={whole(read)}
        note={`${whole(read - counted + twice)} on their way`}
      />
      <Stat
        label="Words counted"
        value={whole(counted)}
        note={`${whole(simulation.counts.size)} different`}
      />
      <Stat
        label="Busiest task"
        value={percent(busiest)}
        tone={sum(loads) > 30 && busiest * loads.length > 1.8 && 'warn'}
        note={`an even share is ${percent(1 / loads.length)}`}
      />
      <Stat
        label="Replays"
        value={whole(retries)}
        tone={retries > 0 && 'warn'}
        note={simulation.settings.from === 'root' ? 'of whole lines' : 'of single words'}
      />
      <Stat
        label="Against a plain count"
        value={
          exact
            ? settled
              ? 'Exact'
              : 'Exact so far'
            : `${whole(twice || lost)} too ${twice ? 'many' : 'few'}`
        }
        tone={exact ? 'good' : 'bad'}
        note={`${whole(lost)} lost, ${whole(twice)} counted twice`}
      />
    </dl>
  );
}
