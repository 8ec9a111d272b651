import type { VNode } from 'preact';

interface Props<T extends string> {
  readonly label: string;
  /** The text of each choice. */
  readonly choices: Readonly<Record<T, string>>;
  readonly value: T;
  readonly onChange: (value: T) => void;
}

export function Segments<T extends string>({ label, choices, value, onChange }: Props<T>): VNode {
  return (
    <div class="segments" role="group" aria-label={label}>
      {(Object.keys(choices) as T[]).map((choice) => (
        <button aria-pressed={choice === value} onClick={() => onChange(choice)}>
          {choices[choice]}
        </button>
      ))}
    </div>
  );
}
