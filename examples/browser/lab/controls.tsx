import type { VNode } from 'preact';
import { percent } from '../../../lib/dashboard/model/format.ts';
import { Segments } from '../../../lib/dashboard/view/segments.tsx';
import { Slider } from '../widgets.tsx';
import type { Settings } from './settings.ts';

interface Props {
  readonly settings: Settings;
  readonly onChange: (changes: Partial<Settings>) => void;
}

export function Controls({ settings, onChange }: Props): VNode {
  const bind = <K extends keyof Settings>(
    name: K,
  ): { value: Settings[K]; onChange: (value: Settings[K]) => void } => ({
    value: settings[name],
    onChange: (value) => onChange({ [name]: value }),
  });
  return (
    <div class="knobs">
      <div class="control">
        <span aria-hidden="true">Grouping</span>
        <Segments
          label="Grouping"
          choices={{ fields: 'fields', shuffle: 'shuffle', partialKey: 'partial key' }}
          {...bind('grouping')}
        />
      </div>
      <div class="control">
        <span aria-hidden="true">Replay from</span>
        <Segments
          label="Replay from"
          choices={{ failure: 'the failure', root: 'the root' }}
          {...bind('from')}
        />
      </div>
      <Slider label="Split tasks" min={1} max={4} {...bind('splitTasks')} />
      <Slider label="Count tasks" min={1} max={8} {...bind('countTasks')} />
      <Slider
        label="Rate"
        min={1}
        max={12}
        format={(rate) => `${rate} lines/s`}
        {...bind('rate')}
      />
      <Slider label="Key skew" min={0} max={0.9} step={0.05} format={percent} {...bind('skew')} />
      <Slider
        label="Failure rate"
        min={0}
        max={0.3}
        step={0.05}
        format={percent}
        {...bind('failures')}
      />
      <label class="check">
        <input
          type="checkbox"
          checked={settings.slow}
          onChange={(event) => onChange({ slow: event.currentTarget.checked })}
        />
        Slow down the first task
      </label>
    </div>
  );
}
