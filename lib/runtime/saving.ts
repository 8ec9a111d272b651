import { messageOf } from '../errors/show.ts';
import { StormError } from '../errors/storm-error.ts';
import { findComponent } from '../graph/plan.ts';
import { keyReader } from '../grouping/router.ts';
import { NO_KEY, type Key } from '../key/key.ts';
import type { Holder, Memory } from '../tuple/task.ts';
import { Tree, type TreeOwner } from '../tuple/tree.ts';
import type { BoltTask } from './bolt-task.ts';
import { toPortable, fromPortable } from './portable.ts';
import type { RunningTask } from './running-task.ts';
import {
  loadKey,
  saveKey,
  type Cut,
  type SavedPosition,
  type SavedState,
  type SavedTuple,
  type Snapshot,
} from './snapshot.ts';
import { SpoutTask } from './spout-task.ts';
import type { Worker } from './worker.ts';

// Turns what a worker's tasks hold into a Snapshot, and back. Users' values in one are portable.

/**
 * Between two turns: the state that has changed, the spouts' positions and the unfinished tuples.
 * The tree of each tuple is added to `trees`.
 */
export function takeCut(worker: Worker, trees: Tree[] = []): Cut {
  const tasks = [...worker.tasks.values()];
  const tuples: SavedTuple[] = [];
  let blockedBy: string | undefined;
  const save = (component: string, holder: Holder, at: SavedTuple['at']): void => {
    const unfinished = holder.unfinished();
    if (!unfinished) blockedBy = component;
    for (const { value, key, tree } of unfinished ?? []) {
      try {
        tuples.push({
          component,
          at,
          value: toPortable(value),
          key: saveKey(key),
          root: savedRoot(tree),
        });
        trees.push(tree);
      } catch {
        blockedBy = component;
      }
    }
  };
  for (const { host, component, context } of tasks) {
    host.holders!.forEach((holder, index) =>
      save(component.id, holder, { taskIndex: context.taskIndex, holder: index }),
    );
  }
  for (const task of worker.spouts) if (task.rejecting) blockedBy = task.component.id;
  for (const { edge, scope } of worker.routes)
    save(edge.to, scope.task.host.holders![0]!, { edge: edge.index });
  return { state: takeChanges(tasks), positions: savePositions(tasks), tuples, blockedBy };
}

export function takeChanges(tasks: readonly RunningTask[]): SavedState[] {
  return saveState(tasks, (memory) => memory.takeChanges());
}

/** A copy that shares nothing with the running tasks. Primitives, as in a count, need none. */
export function detach({ state, ...rest }: Cut): Cut {
  const isObject = (value: unknown): boolean => typeof value === 'object';
  const shares = ({ keys, states }: SavedState): boolean =>
    keys.some(isObject) ||
    states.some((saved) => (Array.isArray(saved) ? saved.some(isObject) : isObject(saved)));
  return {
    ...structuredClone(rest),
    state: state.map((each) => (shares(each) ? structuredClone(each) : each)),
  };
}

/** All the state and positions of tasks that hold no tuples. */
export function takeEverything(tasks: readonly RunningTask[]): Snapshot {
  return {
    state: saveState(tasks, (memory) => memory.entries()),
    positions: savePositions(tasks),
    tuples: [],
  };
}

export function restoreState(worker: Worker, { state, positions }: Snapshot): void {
  for (const saved of state) {
    const entries = saved.keys.map((key, index): [Key, unknown] => [
      loadKey(key),
      fromPortable(saved.states[index]),
    ]);
    taskAt(worker, saved).host.keepsakes[saved.slot]!.memory!.restore(entries);
  }
  for (const saved of positions) {
    const task = taskAt(worker, saved) as SpoutTask;
    task.position = fromPortable(saved.position);
    task.exhausted = saved.exhausted === true;
  }
  if (!worker.checkpointed) return;
  for (const { host } of worker.tasks.values())
    for (const { memory } of host.keepsakes) memory?.track();
}

/** Pushes the tuples that were furthest along first, so that each key keeps its order. */
export function pushTuples(worker: Worker, tuples: readonly SavedTuple[], owner: TreeOwner): void {
  const { components } = worker.graph;
  const depth = new Map(components.map(({ id }, index) => [id, index]));
  // A task's stages register from its output back to its input.
  const place = ({ at }: SavedTuple): number =>
    'holder' in at ? at.holder : at.taskIndex === undefined ? 2 ** 31 : 2 ** 30;
  const ordered = tuples.toSorted(
    (a, b) => depth.get(b.component)! - depth.get(a.component)! || place(a) - place(b),
  );
  for (const tuple of ordered) {
    const { at, component } = tuple;
    const value = fromPortable(tuple.value);
    const task =
      at.taskIndex === undefined
        ? undefined
        : (taskAt(worker, { component, taskIndex: at.taskIndex }) as BoltTask);
    const tree = new Tree(
      owner,
      fromPortable(tuple.root),
      worker.policyOf(findComponent(components, component)),
    );
    const admit = (key: Key, deliver: (key: Key) => void): void =>
      worker.network?.admit
        ? worker.network.admit({ ...tuple, value, key, tree }, () => deliver(key))
        : deliver(key);
    if ('holder' in at) {
      task!.meter.received++;
      const holder = task!.host.holders![at.holder]!;
      admit(loadKey(tuple.key), (key) => holder.push(value as never, tree, key));
    } else if (task) {
      const entry = task.entries.get(at.edge)!;
      const keyOf = keyReader(entry.edge.grouping);
      admit(keyOf ? keyOf(value) : NO_KEY, (key) => entry.push(value, tree, key));
    } else {
      worker.routes[at.edge]!.router.push(value, tree, NO_KEY);
    }
    tree.release();
  }
}

function taskAt(
  worker: Worker,
  { component, taskIndex }: { component: string; taskIndex: number },
): RunningTask {
  return worker.tasks.get(worker.taskIds[component]![taskIndex]!)!;
}

/** The root only labels a dead letter, so one that cannot be saved holds nothing up. */
function savedRoot(tree: Tree): unknown {
  while (tree.parents) tree = tree.parents[0]!;
  try {
    return toPortable(tree.value);
  } catch {
    return undefined;
  }
}

function saveState(
  tasks: readonly RunningTask[],
  read: (memory: Memory) => [Key, unknown][],
): SavedState[] {
  return tasks.flatMap(({ host, component, context }) =>
    host.keepsakes.flatMap(({ memory }, slot) => {
      const entries = memory ? read(memory) : [];
      if (entries.length === 0) return [];
      try {
        const states = entries.map(([, state]) => toPortable(state));
        return {
          component: component.id,
          taskIndex: context.taskIndex,
          slot,
          keys: entries.map(([key]) => saveKey(key)),
          states,
        };
      } catch (cause) {
        throw new StormError(
          'UNSAVABLE_STATE',
          `its state cannot be saved or moved: ${messageOf(cause)}`,
          { component: component.id, cause },
        );
      }
    }),
  );
}

function savePositions(tasks: readonly RunningTask[]): SavedPosition[] {
  return tasks
    .filter((task) => task instanceof SpoutTask)
    .map((task) => ({
      component: task.component.id,
      taskIndex: task.context.taskIndex,
      position: toPortable(task.currentPosition()),
      exhausted: task.exit.ended,
    }));
}
