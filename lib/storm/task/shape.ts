import { StormError } from '../../errors/storm-error.ts';
import type { RunningTask } from '../../runtime/running-task.ts';
import type { Store } from '../../runtime/store.ts';

/** Any change to what a task stores, or to how values are numbered, needs a new format. */
const FORMAT = 1;
const SHAPE = 'shape';

/** Opens a task's store and reads it, unless it was written by a component of another shape. */
export async function openRecords(
  store: Store,
  { component, host }: RunningTask,
): Promise<Map<string, unknown>> {
  const inputs = component.kind === 'bolt' ? component.inputs : [];
  const reads = inputs.map(({ from, stream, grouping, fields = [] }) =>
    [`${from}/${stream} by`, grouping.name ?? 'custom', ...fields].join(' '),
  );
  const keeps = host.keepsakes.map(({ name }) => name);
  const shape = `${component.tasks} tasks that read [${reads.join(', ')}] and keep [${keeps.join(', ')}], in format ${FORMAT}`;
  await store.open();
  const records = new Map(await store.load());
  const stored = records.get(SHAPE) as string | undefined;
  if (stored === undefined) await store.commit([[SHAPE, shape]]);
  else if (stored !== shape) {
    const message = `Redis has the state of ${stored}, but it is now ${shape}. Undo the change, or submit it under a new name.`;
    throw new StormError('TOPOLOGY_CHANGED', message, { component: component.id });
  }
  return records;
}
