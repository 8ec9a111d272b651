import { setTimeout as sleep } from 'node:timers/promises';
import { firstValueFrom } from 'rxjs';
import { findComponent } from '../../graph/plan.ts';
import type { Parent, ParentListener } from '../../multilang/child/parent.ts';
import type { Topology } from '../../topology/topology.ts';
import type { TaskSettings } from '../manifest.ts';
import { StormBolt } from './bolt.ts';
import { redisStorage } from './redis.ts';
import { senderName } from './site.ts';
import { StormSpout } from './spout.ts';

export interface Serving {
  /** Resolves once the task has cleaned up: with false if it failed. */
  readonly done: Promise<boolean>;
  readonly stop: () => void;
  readonly fail: (error: unknown) => void;
}

/** Milliseconds that clean-up may take. Storm restarts a failed task only once it has exited. */
const CLEAN_UP = 3000;

/** Runs the task that the handshake names, until Storm hangs up or the task fails. */
export function serve(
  parent: Parent,
  { redis: url, components }: TaskSettings,
  load: () => Promise<Topology>,
  connect = redisStorage,
): Serving {
  const { conf } = parent.handshake;
  const { component, taskIndex } = parent.task;
  const isSpout = findComponent(components, component).inputs.length === 0;
  let task: StormSpout | StormBolt | undefined;
  let ending = false;
  let finish: (ok: boolean) => void;
  const done = new Promise<boolean>((resolve) => (finish = resolve));

  const end = async (failure?: { error: unknown }): Promise<void> => {
    if (ending) return;
    ending = true;
    if (failure) parent.reportError(failure.error);
    // Storm reads from a spout only after a command, which a process that has gone cannot take.
    const heard = new Promise<void>((resolve) => {
      parent.listen({ command: () => resolve(), end: () => resolve() });
    });
    const cleaned =
      task && Promise.allSettled([firstValueFrom(task.site.api.dispose()), task.close()]);
    await Promise.race([cleaned, sleep(CLEAN_UP, undefined, { ref: false })]);
    if (failure && isSpout) await Promise.race([heard, sleep(CLEAN_UP)]);
    await parent.close();
    finish(!failure);
  };
  const stop = (): void => void end();
  const fail = (error: unknown): void => void end({ error });

  const start = async (): Promise<void> => {
    const graph = (await load()).graph();
    const name = conf['topology.name'] as string;
    const setup = {
      parent,
      graph,
      components,
      timeout: 1000 * (conf['topology.message.timeout.secs'] as number),
      storage: url ? await connect(url, name, senderName(component, taskIndex)) : undefined,
      fail,
    };
    const started = (task = isSpout ? new StormSpout(setup) : new StormBolt(setup));
    await started.start();
    if (ending) return;
    const listener: Omit<ParentListener, 'end'> =
      started instanceof StormSpout
        ? { command: (command) => started.command(command) }
        : { tuple: (tuple) => started.tuple(tuple) };
    parent.listen({ ...listener, end: (error) => (error ? fail(error) : stop()) });
  };
  start().catch(fail);
  return { done, stop, fail };
}
