import { Graph, layout } from '@dagrejs/dagre';
import type { Description } from '../../graph/description.ts';

export interface Spot {
  readonly x: number;
  readonly y: number;
}

/** Centres and paths, in the order of the description. */
export interface Layout {
  readonly width: number;
  readonly height: number;
  readonly nodes: readonly Spot[];
  readonly edges: readonly { readonly path: string; readonly label: Spot }[];
}

export const NODE = { width: 156, height: 80 };
export const LABEL = { width: 84, height: 34 };
const ARROW = 7;

export function layOut({ components, edges }: Description, direction: 'LR' | 'TB'): Layout {
  const across = direction === 'LR';
  const graph = new Graph({ multigraph: true });
  graph.setGraph({
    rankdir: direction,
    nodesep: 26,
    ranksep: across ? 60 : 48,
    edgesep: 10,
    marginx: 12,
    marginy: 16,
  });
  // dagre keeps nodes in plain objects, where an id such as "constructor" is taken.
  const names = new Map(components.map(({ id }, index) => [id, `n${index}`]));
  for (const name of names.values()) graph.setNode(name, { ...NODE });
  const links = edges.map(({ from, to }, index) => {
    const link = { v: names.get(from)!, w: names.get(to)!, name: `e${index}` };
    graph.setEdge(link, { ...LABEL, labelpos: 'c' });
    return link;
  });
  layout(graph);
  const reach = ({ width, height }: typeof NODE): number => (across ? width : height) / 2;
  const ahead = ({ x, y }: Spot, by: number): Spot =>
    across ? { x: x + by, y } : { x, y: y + by };
  // An edge crosses rows of labels and of nodes in turn. It bends only between them, so it passes behind none.
  const crossing = (spot: Spot, row: number): Spot[] =>
    [-1, 1].map((sign) => ahead(spot, sign * reach(row % 2 === 0 ? LABEL : NODE)));
  return {
    width: graph.graph().width,
    height: graph.graph().height,
    nodes: Array.from(names.values(), (name) => graph.node(name) as Spot),
    edges: links.map((link) => {
      const { points, x, y } = graph.edge(link) as Spot & { points: Spot[] };
      const from = ahead(graph.node(link.v), reach(NODE));
      const to = ahead(graph.node(link.w), -reach(NODE) - ARROW);
      return {
        path: curve([from, ...points.slice(1, -1).flatMap(crossing), to], across),
        label: { x, y },
      };
    }),
  };
}

/** Passes through each spot heading in the direction of the flow. */
export function curve(spots: readonly Spot[], across: boolean): string {
  return spots
    .map(({ x, y }, index) => {
      const from = spots[index - 1];
      if (!from) return `M${x},${y}`;
      const [midX, midY] = [(from.x + x) / 2, (from.y + y) / 2];
      return across
        ? `C${midX},${from.y} ${midX},${y} ${x},${y}`
        : `C${from.x},${midY} ${x},${midY} ${x},${y}`;
    })
    .join('');
}
