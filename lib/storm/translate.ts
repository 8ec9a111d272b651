import { informersOf, type ComponentManifest, type Manifest } from './manifest.ts';
import type { Component, StormTopology } from './nimbus/api.ts';
import { BATCH_FIELDS, NEWS_STREAM, PULSE_STREAM, streamOf } from './wire.ts';

/** A manifest as Storm's own graph: every component is `command script`, with one stream per edge. */
export function toStormTopology(
  { components }: Manifest,
  shell: Component['object']['shell'],
): StormTopology {
  const entry = (component: ComponentManifest): [string, Component] => {
    const { id, executors, tasks, inputs } = component;
    const edges = components.flatMap((bolt) =>
      bolt.inputs.flatMap((from, input) => (from === id ? [streamOf(bolt.id, input)] : [])),
    );
    const control = inputs.length === 0 ? PULSE_STREAM : NEWS_STREAM;
    const common: Component['common'] = {
      executors,
      conf: JSON.stringify({ 'topology.tasks': tasks }),
      inputs: [
        ...inputs.map(
          (from, input) =>
            [{ component: from, stream: streamOf(id, input) }, { fields: ['route'] }] as const,
        ),
        ...informersOf(components, id).map((feeder) => {
          const stream = feeder.inputs.length === 0 ? PULSE_STREAM : NEWS_STREAM;
          return [{ component: feeder.id, stream }, { all: {} }] as const;
        }),
      ],
      streams: [
        ...edges.map((stream) => [stream, { fields: BATCH_FIELDS, direct: false }] as const),
        [control, { fields: ['message'], direct: false }],
      ],
    };
    return [id, { object: { shell }, common }];
  };
  return {
    spouts: components.filter(({ inputs }) => inputs.length === 0).map(entry),
    bolts: components.filter(({ inputs }) => inputs.length > 0).map(entry),
    stateSpouts: [],
  };
}
