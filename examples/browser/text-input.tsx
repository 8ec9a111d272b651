import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { plural } from '../../lib/dashboard/model/format.ts';
import { parseText, readText, SAMPLE, type Text } from './text.ts';

interface Props {
  readonly text: Text;
  readonly onChange: (text: Text) => void;
}

export function TextInput({ text, onChange }: Props): VNode {
  const [draft, setDraft] = useState('');
  const [error, setError] = useState('');
  const take = async (read: () => Text | Promise<Text>): Promise<void> => {
    try {
      onChange(await read());
      setError('');
      scrollTo({ top: 0 });
    } catch (cause) {
      setError((cause as Error).message);
      document.getElementById('text')!.scrollIntoView({ block: 'nearest' });
    }
  };
  useEffect(() => {
    const stop = new AbortController();
    const drop = (event: DragEvent): void => {
      const file = event.dataTransfer?.files[0];
      if (!file && event.target instanceof HTMLTextAreaElement) return;
      event.preventDefault();
      const dropped = event.dataTransfer?.getData('text/plain') ?? '';
      void take(() => (file ? readText(file) : parseText('your text', dropped)));
    };
    addEventListener('dragover', (event) => event.preventDefault(), { signal: stop.signal });
    addEventListener('drop', drop, { signal: stop.signal });
    return () => stop.abort();
  }, []);
  const choose = (input: HTMLInputElement): void => {
    const file = input.files?.[0];
    if (file) void take(() => readText(file));
    input.value = '';
  };
  return (
    <section class="card" id="text">
      <div class="card-head">
        <h2>Count your own text</h2>
        <small>
          Reading {text.name}: {plural(text.words, 'word')}. Nothing leaves this page.
        </small>
      </div>
      <div class="card-body text-input">
        <textarea
          rows={2}
          aria-label="Your text"
          placeholder="Paste text here, or drop a file anywhere on the page"
          onInput={(event) => setDraft(event.currentTarget.value)}
        />
        <div class="buttons">
          <button class="primary" onClick={() => take(() => parseText('your text', draft))}>
            Count it
          </button>
          <button disabled={text === SAMPLE} onClick={() => take(() => SAMPLE)}>
            Use the sample
          </button>
          <input
            type="file"
            aria-label="A text file"
            onChange={(event) => choose(event.currentTarget)}
          />
        </div>
        {error && (
          <p class="alert" role="alert">
            {error}
          </p>
        )}
      </div>
    </section>
  );
}
