import { render, type VNode } from 'preact';
import { useState } from 'preact/hooks';
import { Lab } from './lab/lab.tsx';
import { Parallelism } from './parallelism.tsx';
import { FullSpeed } from './speed/full-speed.tsx';
import { TextInput } from './text-input.tsx';
import { SAMPLE } from './text.ts';

const ICON = new URL('../../lib/dashboard/view/icon.svg', import.meta.url).href;

function Playground(): VNode {
  const [text, setText] = useState(SAMPLE);
  return (
    <>
      <header class="hero">
        <img src={ICON} alt="" width="40" height="40" />
        <div>
          <h1>rxstorm playground</h1>
          <p class="muted">
            Apache Storm's model on RxJS. The real library runs in this page, slowed down so that
            you can watch.
          </p>
        </div>
        <nav aria-label="Sections">
          <a href="#text">Your text</a>
          <a href="#placement">Placement</a>
          <a href="#speed">Full speed</a>
        </nav>
      </header>
      <main>
        <Lab text={text} />
        <TextInput text={text} onChange={setText} />
        <Parallelism />
        <FullSpeed text={text} />
      </main>
    </>
  );
}

document.querySelector<HTMLLinkElement>('link[rel=icon]')!.href = ICON;
render(<Playground />, document.body);
