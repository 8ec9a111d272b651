import type { Observable } from 'rxjs';
import { check, checkOptions } from '../errors/check.ts';
import { StormError } from '../errors/storm-error.ts';
import type { Component, Graph } from '../graph/graph.ts';
import { findComponent } from '../graph/plan.ts';
import { SPOUT_SOURCE, type SpoutSource } from '../spout/readers.ts';
import { isSource } from '../spout/source.ts';
import type { DeadLetter } from '../tuple/policy.ts';
import type { Tuple } from '../tuple/tuple.ts';
import { FAULT_RULES, injectFaults, type Faults } from './faults.ts';

export interface Rigging {
  /** By id, the values of each input spout, and of any spout whose own source is to stay closed. */
  readonly inputs?: Readonly<Record<string, SpoutSource<unknown>>>;
  /** By id, what happens to the tuples that reach a bolt. */
  readonly faults?: Readonly<Record<string, Faults<never>>>;
  /** The seed of the faults that have none of their own. Default 0. */
  readonly seed?: number;
  /** Takes dead letters, in place of the topology's and the components' own `deadLetter`. */
  readonly deadLetter?: (letter: DeadLetter) => unknown;
}

export function canRewind(source: unknown): boolean {
  return Array.isArray(source) || isSource(source);
}

/** A copy of `graph` that reads the test's inputs, suffers its faults and reports its dead letters. */
export function rig(graph: Graph, rigging: Rigging, onDead: (letter: DeadLetter) => void): Graph {
  const inputs = new Map(Object.entries(rigging.inputs ?? {}));
  const faults = new Map(Object.entries(rigging.faults ?? {}));
  for (const id of [...inputs.keys(), ...faults.keys()]) findComponent(graph.components, id);
  const components = graph.components.map((component) => {
    const { id, config } = component;
    let rigged = inputs.has(id) ? withSource(component, inputs.get(id)!) : component;
    if (faults.has(id)) rigged = withFaults(rigged, faults.get(id)!, rigging.seed);
    if (rigged.kind === 'input') {
      const message = `this input spout has no values. Give { inputs: { ${JSON.stringify(id)}: [] } }.`;
      throw new StormError('MISSING_INPUT', message, { component: id });
    }
    // Without one, a tuple that is out of retries must end this run, as it would end a real one.
    const take = rigging.deadLetter ?? config.deadLetter;
    if (!take) return rigged;
    const deadLetter = (letter: DeadLetter): unknown => {
      onDead(letter);
      return take(letter);
    };
    return { ...rigged, config: { ...config, deadLetter } };
  });
  return { ...graph, components };
}

function withSource(component: Component, source: SpoutSource<unknown>): Component {
  const { id, kind } = component;
  if (kind === 'bolt') {
    const message = 'inputs names this bolt, but only a spout has a source.';
    throw new StormError('INVALID_ARGUMENT', message, { component: id });
  }
  check(id, 'the input', source, SPOUT_SOURCE);
  if (canRewind(source)) return { ...component, kind: 'spout', source };
  return { ...component, kind: 'spout', source: (task) => (task.taskIndex === 0 ? source : []) };
}

function withFaults(component: Component, faults: Faults<never>, seed = 0): Component {
  if (component.kind !== 'bolt') {
    const message = 'faults names this spout, but they happen in bolts. Name a bolt that reads it.';
    throw new StormError('INVALID_ARGUMENT', message, { component: component.id });
  }
  checkOptions<Faults>(component.id, faults, FAULT_RULES);
  const inject = injectFaults({ ...faults, seed: faults.seed ?? seed });
  return {
    ...component,
    bolt: (tuples: Observable<Tuple<never>>, task) =>
      component.bolt(inject(tuples) as Observable<never>, task),
  };
}
