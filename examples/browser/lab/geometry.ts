import type { Spot } from '../../../lib/dashboard/view/layout.ts';
import type { Settings } from './settings.ts';

export interface Box {
  readonly left: number;
  readonly top: number;
  readonly width: number;
  readonly height: number;
}

export interface Geometry {
  readonly spout: Box;
  readonly split: readonly Box[];
  readonly count: readonly Box[];
}

export const HEIGHT = 390;
export const NARROW = 600;
const TOP = 40;
const GAP = 6;

/** Three columns, each of them centred. */
export function geometryOf(
  width: number,
  { splitTasks, countTasks }: Pick<Settings, 'splitTasks' | 'countTasks'>,
): Geometry {
  const [margin, spout, split, count] = width < NARROW ? [6, 62, 30, 104] : [20, 116, 64, 232];
  const room = HEIGHT - TOP - 12;
  const column = (tasks: number, left: number, wide: number, tallest: number): Box[] => {
    const height = Math.min(tallest, room / tasks - GAP);
    return Array.from({ length: tasks }, (_, index) => ({
      left,
      width: wide,
      height,
      top: TOP + (room * (index + 0.5)) / tasks - height / 2,
    }));
  };
  const edges = width - 2 * margin - spout - split - count;
  return {
    spout: column(1, margin, spout, 152)[0]!,
    split: column(splitTasks, margin + spout + edges * 0.24, split, 42),
    count: column(countTasks, width - margin - count, count, 74),
  };
}

export function wire(from: Box, to: Box): [Spot, Spot] {
  return [
    { x: from.left + from.width, y: from.top + from.height / 2 },
    { x: to.left, y: to.top + to.height / 2 },
  ];
}

/** The point at `t`, from 0 to 1, of the curve that is drawn for a wire. */
export function along([from, to]: readonly [Spot, Spot], t: number): Spot {
  return {
    x: from.x + (to.x - from.x) * (1.5 * t * (1 - t) + t ** 3),
    y: from.y + (to.y - from.y) * t * t * (3 - 2 * t),
  };
}
