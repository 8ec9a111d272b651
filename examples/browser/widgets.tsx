import type { VNode } from 'preact';
import { useId } from 'preact/hooks';

interface SliderProps {
  readonly label: string;
  readonly value: number;
  readonly min: number;
  readonly max: number;
  readonly step?: number;
  readonly format?: (value: number) => string;
  readonly onChange: (value: number) => void;
}

export function Slider({ label, format = String, onChange, ...range }: SliderProps): VNode {
  const id = useId();
  const text = format(range.value);
  return (
    <div class="control">
      <label for={id}>{label}</label>
      <b aria-hidden="true">{text}</b>
      <input
        id={id}
        type="range"
        {...range}
        aria-valuetext={text}
        style={{ '--filled': `${(100 * (range.value - range.min)) / (range.max - range.min)}%` }}
        onInput={(event) => onChange(event.currentTarget.valueAsNumber)}
      />
    </div>
  );
}

/** Comments, strings, numbers, keywords and calls, each in a group of its own. */
const TOKENS =
  /(\/\/.*)|('[^']*')|\b(\d[\d.]*|Infinity)\b|\b(const|new|async|await|if|throw|return)\b|(\w+)(?=\()/;
const CLASSES = ['', 'comment', 'string', 'number', 'keyword', 'call'];

/** Lines are keyed by their text, so one that changes is new to the page and lights up. */
export function Code({ source }: { readonly source: string }): VNode {
  const lines = source.split('\n');
  return (
    <pre class="code" tabIndex={0} aria-label="Code">
      {lines.map((line, row) => (
        <code key={lines.indexOf(line) === row ? line : row}>
          {line
            .split(TOKENS)
            .map(
              (part, index) => part && <span class={CLASSES[index % CLASSES.length]}>{part}</span>,
            )}
          {'\n'}
        </code>
      ))}
    </pre>
  );
}
