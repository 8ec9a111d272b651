import { StormError } from '../errors/storm-error.ts';
import type { Description } from '../graph/description.ts';
import { findComponent } from '../graph/plan.ts';
import { hashKey } from '../key/hash.ts';
import { EVERY_KEY, keyId, type Key } from '../key/key.ts';
import type { TaskReport } from './running-task.ts';
import {
  loadKey,
  type SavedKey,
  type SavedState,
  type SavedTuple,
  type Snapshot,
} from './snapshot.ts';
import type { StoreRecord } from './store.ts';

// How a checkpoint is laid out in a store: a manifest, a record of progress (the spouts' positions
// and the unfinished tuples), one record for each key, and a journal of later changes to keys.
// A change that a reader cannot ignore needs a new FORMAT, a migration and a stored fixture.

const FORMAT = 1;
const MANIFEST = 'manifest';
const PROGRESS = 'progress';

export const journalId = (entry: number): string => `journal/${entry}`;

interface ComponentShape {
  readonly id: string;
  readonly tasks: number;
  /** What must not change between runs: its kind, inputs and stages. */
  readonly shape: string;
  /** How many of its stages can hold tuples. */
  readonly holders: number;
  /** For each keepsake, whether its keys can be routed to another number of tasks. */
  readonly routable: readonly boolean[];
}

export interface Manifest {
  readonly format: number;
  readonly name: string;
  readonly components: readonly ComponentShape[];
}

type StateRecord = readonly [
  component: string,
  slot: number,
  taskIndex: number,
  key: SavedKey,
  state: unknown,
];
type Progress = Pick<Snapshot, 'positions' | 'tuples'>;

export function manifestOf(
  { name, components, edges }: Description,
  reports: readonly TaskReport[],
): Manifest {
  const reportOf = new Map(reports.map((report) => [report.component, report]));
  const shapeOf = ({ id, kind, tasks }: Description['components'][number]): ComponentShape => {
    const { keepsakes, holders } = reportOf.get(id)!;
    const inputs = edges.filter(({ to }) => to === id);
    const reads = inputs.map(
      ({ from, stream, grouping, fields }) =>
        `${from}/${stream} by ${[grouping, ...(fields ?? [])].join(' ')}`,
    );
    const byFields = inputs.every(({ grouping }) => grouping === 'fields');
    return {
      id,
      tasks,
      shape: `a ${kind} that reads [${reads.join(', ')}] and keeps [${keepsakes.map((kept) => kept.name).join(', ')}]`,
      holders,
      routable: keepsakes.map(({ routable }) => routable && byFields),
    };
  };
  return { format: FORMAT, name, components: components.map(shapeOf) };
}

export function stateRecords(state: readonly SavedState[]): StoreRecord[] {
  return state.flatMap(({ component, slot, taskIndex, keys, states }) => {
    const prefix = `${JSON.stringify(component)}/${slot}/${taskIndex}/`;
    return keys.map((key, index): StoreRecord => {
      const saved = states[index];
      const loaded = loadKey(key);
      const id = prefix + (typeof loaded === 'symbol' ? loaded.description : keyId(loaded));
      return [
        id,
        saved === undefined
          ? undefined
          : ([component, slot, taskIndex, key, saved] satisfies StateRecord),
      ];
    });
  });
}

export function progressRecord({ positions, tuples }: Snapshot): StoreRecord {
  // A source that had ended may have grown by the next run.
  const resumable = positions.map(({ component, taskIndex, position }) => ({
    component,
    taskIndex,
    position,
  }));
  return [PROGRESS, { positions: resumable, tuples } satisfies Progress];
}

/** Reads a store for a run of `now`. `migration` brings the store in line with that run's task counts. */
export function readRecords(
  records: Iterable<StoreRecord>,
  now: Manifest,
): { snapshot: Snapshot; migration: StoreRecord[] } {
  const all = new Map(records);
  const before = all.get(MANIFEST) as Manifest | undefined;
  const { positions, tuples } = (all.get(PROGRESS) as Progress | undefined) ?? {
    positions: [],
    tuples: [],
  };
  if (!before && all.size > 0)
    throw new StormError(
      'STORE_DAMAGED',
      'the checkpoint has no manifest. Restore the store from a backup, or start on an empty one.',
    );
  if (!before) return { snapshot: { state: [], positions, tuples }, migration: [[MANIFEST, now]] };
  all.delete(MANIFEST);
  all.delete(PROGRESS);
  const resized = compare(before, now, { positions, tuples });
  const folded = foldJournal(all);
  const groups = new Map<string, SavedState>();
  const removed: StoreRecord[] = [];
  const moved: StoreRecord[] = [];
  for (const [id, record] of all) {
    const [component, slot, oldIndex, key, state] = record as StateRecord;
    const shape = resized.get(component);
    const loaded = loadKey(key);
    let owners = [oldIndex];
    // What a task keeps for all its keys, such as a watermark, goes to every task.
    if (loaded === EVERY_KEY)
      owners = [...Array(findComponent(now.components, component).tasks).keys()];
    else if (shape) {
      const taskIndex = reassign(shape, slot, loaded);
      owners = [taskIndex];
      removed.push([id, undefined]);
      moved.push(...stateRecords([{ component, slot, taskIndex, keys: [key], states: [state] }]));
    }
    for (const taskIndex of owners) {
      const place = `${slot}/${taskIndex}/${component}`;
      const group = groups.get(place) ?? { component, slot, taskIndex, keys: [], states: [] };
      groups.set(place, group);
      group.keys.push(key);
      group.states.push(state);
    }
  }
  const snapshot = {
    state: [...groups.values()],
    positions,
    tuples: tuples.map((tuple) => readdress(tuple, resized.get(tuple.component))),
  };
  if (JSON.stringify(before) === JSON.stringify(now)) return { snapshot, migration: [...folded] };
  return {
    snapshot,
    migration: [
      ...new Map([...folded, ...removed, ...moved]),
      progressRecord(snapshot),
      [MANIFEST, now],
    ],
  };
}

/** Applies the journal to the keys' records in `all`. Returns the changes that do the same to the store. */
function foldJournal(all: Map<string, unknown>): Map<string, unknown> {
  const changes = new Map<string, unknown>();
  for (let entry = 0; all.has(journalId(entry)); entry++) {
    changes.set(journalId(entry), undefined);
    for (const [id, record] of stateRecords(all.get(journalId(entry)) as SavedState[]))
      changes.set(id, record);
  }
  for (const [id, record] of changes) {
    if (record === undefined) all.delete(id);
    else all.set(id, record);
  }
  return changes;
}

/** Refuses a topology that is not the one that was stored. Returns the components with new task counts. */
function compare(
  before: Manifest,
  now: Manifest,
  { positions, tuples }: Progress,
): Map<string, ComponentShape> {
  if (before.format !== FORMAT) {
    throw new StormError(
      'STORE_FORMAT',
      `the checkpoint has format ${before.format}, and this version of rxstorm reads format ${FORMAT}. Upgrade rxstorm.`,
    );
  }
  const summary = ({ name, components }: Manifest): string =>
    `"${name}" (${components.map(({ id }) => id).join(', ')})`;
  if (summary(before) !== summary(now))
    throw changed(now.name, `the checkpoint is of ${summary(before)}, not of ${summary(now)}.`);
  const resized = new Map<string, ComponentShape>();
  now.components.forEach((component, index) => {
    const old = before.components[index]!;
    const { id, shape, tasks, holders } = component;
    if (shape !== old.shape) throw changed(id, `it was ${old.shape}, and is now ${shape}.`);
    if (holders !== old.holders && tuples.some((tuple) => tuple.component === id)) {
      throw changed(
        id,
        'its operators have changed, and the checkpoint holds tuples that were halfway through them. Run the old code once more and stop it gracefully.',
      );
    }
    if (tasks === old.tasks) return;
    if (positions.some((saved) => saved.component === id && saved.position !== undefined)) {
      throw changed(
        id,
        `its ${old.tasks} tasks each have a place in the source, which ${tasks} cannot take over.`,
      );
    }
    resized.set(id, component);
  });
  return resized;
}

function reassign({ id, tasks, routable }: ComponentShape, slot: number, key: Key): number {
  if (routable[slot] && typeof key !== 'symbol') return hashKey(key) % tasks;
  throw changed(
    id,
    `its state is not kept by the key of a fields grouping, so it cannot be divided among ${tasks} tasks.`,
  );
}

function readdress(tuple: SavedTuple, shape: ComponentShape | undefined): SavedTuple {
  const { at } = tuple;
  if (!shape || at.taskIndex === undefined) return tuple;
  const key = loadKey(tuple.key);
  return {
    ...tuple,
    at: { ...at, taskIndex: (typeof key === 'symbol' ? at.taskIndex : hashKey(key)) % shape.tasks },
  };
}

function changed(component: string, what: string): StormError {
  return new StormError(
    'TOPOLOGY_CHANGED',
    `${what} Undo the change, or start on an empty store.`,
    { component },
  );
}
