import type { Graph } from '../../graph/graph.ts';
import { findComponent } from '../../graph/plan.ts';
import type { ComponentManifest } from '../manifest.ts';

/**
 * Gives each component its lane of pulses. A window, or a bolt with ticks, may keep an input open
 * until a result of its own is confirmed. That input may be anchored to a pulse, which then cannot
 * be the one to confirm the result. So a bolt's lane is above that of each such bolt behind it.
 */
export function withLanes(
  graph: Graph,
  components: readonly Omit<ComponentManifest, 'lane'>[],
): ComponentManifest[] {
  const laid: ComponentManifest[] = [];
  const mayWait = ({ id, keeps }: ComponentManifest): boolean => {
    const bolt = findComponent(graph.components, id);
    const ticks = bolt.kind === 'bolt' && bolt.ticks.length > 0;
    return (keeps || ticks) && graph.edges.some(({ from }) => from === id);
  };
  for (const component of components.toReversed()) {
    const isBolt = component.inputs.length > 0;
    const readers = laid.filter(({ inputs }) => inputs.includes(component.id));
    const lanes = readers.map((reader) => reader.lane + Number(isBolt && mayWait(reader)));
    laid.unshift({ ...component, lane: Math.max(0, ...lanes) });
  }
  return laid;
}
