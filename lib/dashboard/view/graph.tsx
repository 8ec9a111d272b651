import type { VNode } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import type { Description, EdgeDescription } from '../../graph/description.ts';
import type { Finding } from '../model/findings.ts';
import { most, percent, plural, short } from '../model/format.ts';
import type { Part } from '../model/parts.ts';
import { TaskBars } from './figures.tsx';
import { LABEL, layOut, NODE, type Spot } from './layout.ts';
import { useWidth } from './use-width.ts';

interface Props {
  readonly description: Description;
  readonly parts: readonly Part[];
  /** Tuples per second on each edge. */
  readonly rates: readonly number[];
  readonly findings: readonly Finding[];
  readonly selected?: string | undefined;
  readonly onSelect?: (id: string | undefined) => void;
}

/** Below this scale the text is hard to read. */
const LEGIBLE = 0.7;
/** On a screen narrower than this, the graph may run downwards. */
const NARROW = 700;

export function TopologyGraph(props: Props): VNode {
  const { description, parts, rates, findings, selected, onSelect } = props;
  const [ref, room] = useWidth();
  const [wanted, setZoomed] = useState<boolean>();
  const across = useMemo(() => layOut(description, 'LR'), [description]);
  const cramped = room > 0 && room < Math.min(NARROW, across.width * LEGIBLE);
  const down = useMemo(() => cramped && layOut(description, 'TB'), [description, cramped]);
  const { width, height, nodes, edges } = down && down.width < across.width ? down : across;
  const fit = Math.min(1.15, room / width);
  const zoomed = fit < LEGIBLE && (wanted ?? (room >= NARROW && fit < 0.5));
  const scale = zoomed ? 0.9 : fit;
  const heaviest = most(rates);
  const isNear = ({ from, to }: EdgeDescription): boolean => selected === from || selected === to;
  return (
    <div class="graph" ref={ref}>
      {fit < LEGIBLE && (
        <button class="zoom" onClick={() => setZoomed(!zoomed)}>
          {zoomed ? 'Fit' : 'Zoom in'}
        </button>
      )}
      <div class={`graph-scroll ${zoomed ? 'zoomed' : ''}`}>
        <div
          class="graph-frame"
          style={{ width: `${width * scale}px`, height: `${height * scale}px` }}
        >
          <div class="graph-plane" style={{ transform: `scale(${scale})` }}>
            <svg width={width} height={height} aria-hidden="true">
              <marker
                id="arrow"
                viewBox="0 0 8 8"
                refX="1"
                refY="4"
                markerWidth="9"
                markerHeight="9"
                markerUnits="userSpaceOnUse"
                orient="auto"
              >
                <path d="M0,0 8,4 0,8z" />
              </marker>
              {edges.map(({ path }, index) => (
                <path
                  class={`edge ${rates[index] ? 'flowing' : ''} ${isNear(description.edges[index]!) ? 'near' : ''}`}
                  d={path}
                  stroke-width={1.25 + 3.25 * Math.sqrt(rates[index]! / (heaviest || 1))}
                  marker-end="url(#arrow)"
                />
              ))}
            </svg>
            {description.edges.map((edge, index) => (
              <div
                class="edge-label"
                style={box(edges[index]!.label, LABEL)}
                title={`${edge.from} → ${edge.to}: ${edgeName(edge)}`}
              >
                <span>{edgeName(edge)}</span>
                <b>{short(rates[index]!)}/s</b>
              </div>
            ))}
            {parts.map((part) => (
              <Node
                part={part}
                spot={nodes[part.index]!}
                findings={findings.filter(({ component }) => component === part.id)}
                selected={selected === part.id}
                onSelect={onSelect}
              />
            ))}
          </div>
        </div>
      </div>
    </div>
  );
}

interface NodeProps extends Pick<Props, 'findings' | 'onSelect'> {
  readonly part: Part;
  readonly spot: Spot;
  readonly selected: boolean;
}

function Node({ part, spot, findings, selected, onSelect }: NodeProps): VNode {
  const { id, kind, rates, figures, tasks } = part;
  const bolt = kind === 'bolt';
  return (
    <button
      class={`node ${bolt ? 'bolt' : 'spout'} ${findings[0]?.kind ?? ''}`}
      style={box(spot, NODE)}
      title={id}
      data-node={id}
      disabled={!onSelect}
      aria-pressed={selected}
      onClick={() => onSelect?.(selected ? undefined : id)}
    >
      <span class="flags">
        {findings.slice(0, 2).map((finding) => (
          <span class={`flag ${finding.kind}`}>{finding.kind}</span>
        ))}
      </span>
      <span class="node-row">
        <b class="node-name">{id}</b>
        <small>{bolt ? plural(tasks.length, 'task') : kind}</small>
      </span>
      <span class="node-row">
        <span class="node-rate">
          {short(rates.received)}
          <small>/s</small>
        </span>
        <small>
          {bolt ? `${percent(figures.capacity)} busy` : `${short(figures.pending)} open`}
        </small>
      </span>
      <TaskBars part={part} />
    </button>
  );
}

function edgeName({ grouping, fields, stream }: EdgeDescription): string {
  const name = fields ? `${grouping}(${fields.join(', ')})` : grouping;
  return stream === 'default' ? name : `${stream}: ${name}`;
}

function box({ x, y }: Spot, { width, height }: typeof NODE): Record<string, string> {
  const [left, top] = [x - width / 2, y - height / 2];
  return { left: `${left}px`, top: `${top}px`, width: `${width}px`, height: `${height}px` };
}
