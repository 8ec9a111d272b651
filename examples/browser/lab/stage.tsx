import type { VNode } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import { percent, sum, whole } from '../../../lib/dashboard/model/format.ts';
import { curve } from '../../../lib/dashboard/view/layout.ts';
import { colorAt } from '../../../lib/dashboard/view/palette.ts';
import { useWidth } from '../../../lib/dashboard/view/use-width.ts';
import { geometryOf, HEIGHT, NARROW, wire, type Box } from './geometry.ts';
import { launch } from './particles.ts';
import { MAX_PENDING } from './settings.ts';
import type { Frame } from './simulation.ts';

export const CALM = matchMedia('(prefers-reduced-motion: reduce)');

interface Props {
  readonly frame: Frame;
  readonly followed: string;
}

export function Stage({ frame, followed }: Props): VNode {
  const { simulation, metrics } = frame;
  const [ref, width] = useWidth();
  const layer = useRef<HTMLDivElement>(null);
  const [, splitTasks, countTasks] = simulation.run.description.components.map(
    ({ tasks }) => tasks,
  );
  const geometry = geometryOf(width, { splitTasks: splitTasks!, countTasks: countTasks! });
  useEffect(() => {
    const drawing = simulation.events.subscribe((event) => {
      const inView =
        !document.hidden && layer.current!.checkVisibility({ contentVisibilityAuto: true });
      if (inView && !CALM.matches) launch(layer.current!, event, geometry, followed);
    });
    return () => drawing.unsubscribe();
  }, [simulation, width, followed]);
  useEffect(() => layer.current!.replaceChildren(), [simulation]);

  const { spout, split, count } = geometry;
  const tasks = metrics.tasks.filter(({ component }) => component === 'count');
  const received = sum(tasks.map((task) => task.received));
  const shares = tasks.map((task) => task.received / (received || 1));
  const between = (from: Box, to: Box): number => (from.left + from.width + to.left) / 2;
  const middle = ({ left, width }: Box): number => left + width / 2;
  const heads: [number, string, string][] = [
    [middle(spout), 'lines', ''],
    [between(spout, split[0]!), 'shuffle', 'grouping first'],
    [middle(split[0]!), 'split', ''],
    [between(split[0]!, count[0]!), metrics.edges[1]!.grouping, 'grouping'],
    [middle(count[0]!), 'count', ''],
  ];
  return (
    <div
      class={`stage dotted ${width < NARROW ? 'narrow' : ''}`}
      ref={ref}
      style={{ height: `${HEIGHT}px` }}
    >
      <svg width={width} height={HEIGHT} aria-hidden="true">
        {split.map((box) => (
          <path
            d={curve(wire(spout, box), true)}
            stroke="var(--wire)"
            stroke-width={4}
            opacity={0.5}
          />
        ))}
        {split.flatMap((from) =>
          count.map((to, task) => (
            <path
              d={curve(wire(from, to), true)}
              stroke={colorAt(task)}
              stroke-width={1 + (30 * shares[task]!) / split.length}
              opacity={0.24}
            />
          )),
        )}
      </svg>
      {heads.map(([x, text, style]) => (
        <b class={`head ${style}`} style={{ left: `${x}px` }}>
          {text}
        </b>
      ))}
      <div ref={layer} aria-hidden="true" />
      <Spout frame={frame} box={spout} />
      {split.map((box, index) => (
        <div class="box split" style={place(box)}>
          <small>task </small>
          {index + 1}
        </div>
      ))}
      {count.map((box, index) => (
        <CountTask
          frame={frame}
          followed={followed}
          box={box}
          index={index}
          share={shares[index]!}
          waiting={Math.max(0, tasks[index]!.pending - simulation.flying[index]!)}
        />
      ))}
    </div>
  );
}

function Spout({ frame: { metrics }, box }: { frame: Frame; box: Box }): VNode {
  const { pending } = metrics.components[0]!;
  const idle = { inactive: 'paused', finished: 'done' }[metrics.status as string];
  const held = !idle && pending >= MAX_PENDING - 1;
  return (
    <div class={`box source ${held ? 'held' : ''}`} style={place(box)}>
      <b data-spout>{idle ?? (held ? 'held back' : 'reading')}</b>
      <span class="slots" aria-hidden="true">
        {Array.from({ length: MAX_PENDING }, (_, slot) => (
          <i class={slot < pending ? 'open' : ''} />
        ))}
      </span>
      <small>
        <b data-open>{pending}</b> of {MAX_PENDING} trees open
      </small>
    </div>
  );
}

interface TaskProps extends Props {
  readonly box: Box;
  readonly index: number;
  readonly share: number;
  readonly waiting: number;
}

function CountTask({
  frame: { simulation },
  followed,
  box,
  index,
  share,
  waiting,
}: TaskProps): VNode {
  const state = Array.from(simulation.counts, ([word, pieces]) => ({ word, count: pieces[index]! }))
    .filter(({ count }) => count > 0)
    .sort((a, b) => Number(b.word === followed) - Number(a.word === followed) || b.count - a.count);
  return (
    <div class="box task" data-task={index} style={{ ...place(box), '--color': colorAt(index) }}>
      <div class="task-head">
        <b>task {index + 1}</b>
        {simulation.settings.slow && index === 0 && <span class="flag bottleneck slow">slow</span>}
        {waiting > 3 && <span class="waiting">{waiting} waiting</span>}
        <small data-share>{percent(share)}</small>
      </div>
      {box.height > 56 && (
        <div class="state">
          {state.slice(0, 4).map(({ word, count }) => (
            <span class={word === followed ? 'followed' : ''}>
              {word} <b>{whole(count)}</b>
            </span>
          ))}
        </div>
      )}
      <span class="track">
        <i style={{ width: percent(share) }} />
      </span>
    </div>
  );
}

function place(box: Box): Record<string, string> {
  return Object.fromEntries(Object.entries(box).map(([side, size]) => [side, `${size}px`]));
}
