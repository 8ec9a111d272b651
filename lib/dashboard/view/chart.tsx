import type { VNode } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import uPlot from 'uplot';
import { clock } from '../model/format.ts';
import { useWidth } from './use-width.ts';

export interface Line {
  readonly label: string;
  readonly color: string;
  readonly values: readonly (number | null)[];
}

interface Props {
  readonly title: string;
  /** Milliseconds since the epoch. */
  readonly times: readonly number[];
  /** Their number and colours are fixed. The first is filled. */
  readonly lines: readonly Line[];
  readonly format: (value: number) => string;
}

const HEIGHT = 150;
const MIN_SPAN = 20_000;

export function Chart(props: Props): VNode {
  const { title, times, lines, format } = props;
  const [ref, width] = useWidth();
  const plot = useRef<uPlot>(null);
  const [hovered, setHovered] = useState<number | null>(null);
  useLayoutEffect(() => {
    plot.current = new uPlot(optionsOf(props, setHovered), undefined, ref.current!);
    return () => plot.current!.destroy();
  }, []);
  useLayoutEffect(() => plot.current!.setSize({ width, height: HEIGHT }), [width]);
  useLayoutEffect(
    () => plot.current!.setData([times, ...lines.map(({ values }) => values)] as uPlot.AlignedData),
    [times, lines],
  );
  const at = hovered ?? times.length - 1;
  return (
    <figure class="chart" data-chart={title}>
      <figcaption>
        <h3>{title}</h3>
        {lines.map(({ label, color, values }) => (
          <span class="key" style={{ '--color': color }}>
            {label} <b>{typeof values[at] === 'number' ? format(values[at]) : '–'}</b>
          </span>
        ))}
      </figcaption>
      <div ref={ref} />
    </figure>
  );
}

function optionsOf(
  { lines, format }: Props,
  onHover: (index: number | null) => void,
): uPlot.Options {
  const axis: uPlot.Axis = {
    stroke: '#8189a0',
    font: `11px ${getComputedStyle(document.body).fontFamily}`,
    ticks: { show: false },
    grid: { stroke: '#8189a026', width: 1 },
  };
  return {
    width: 0,
    height: HEIGHT,
    ms: 1,
    padding: [8, 22, 0, 0],
    legend: { show: false },
    cursor: { y: false, drag: { x: false, y: false } },
    hooks: { setCursor: [({ cursor }) => onHover(cursor.idx ?? null)] },
    scales: {
      x: { range: (_, min, max) => [min, Math.max(max, min + MIN_SPAN)] },
      y: { range: (_, __, max) => [0, max * 1.15 || 1] },
    },
    axes: [
      {
        ...axis,
        size: 24,
        space: 90,
        grid: { show: false },
        values: (_, at) => at.map(clock),
      },
      { ...axis, size: 54, space: 32, values: (_, at) => at.map(format) },
    ],
    series: [
      {},
      ...lines.map(({ color }, index) => ({
        stroke: color,
        width: 1.75,
        points: { show: false },
        ...(index === 0 && { fill: `${color}1f` }),
      })),
    ],
  };
}
