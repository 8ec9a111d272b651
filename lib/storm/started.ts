import { setTimeout as sleep } from 'node:timers/promises';
import { StormError } from '../errors/storm-error.ts';
import { kill, POLL } from './manage.ts';
import type { Manifest } from './manifest.ts';
import * as api from './nimbus/api.ts';
import type { Nimbus, NimbusOptions } from './nimbus/client.ts';
import { toStatus, total, withoutAftermath, withoutStack, type TopologyStatus } from './status.ts';
import { PULSE_STREAM } from './wire.ts';

/** The first ack may come before a source has had the time to find that it cannot be read. */
const PULSES = 2;
/** Milliseconds for the cause to arrive, after an error that may be only its effect. */
const GRACE = 2000;

const isPulse = (stream: string): boolean => stream === PULSE_STREAM;

/**
 * Nimbus calls even a broken topology active. A spout's pulse is acked only once every task behind
 * it has started, so that is what this waits for.
 */
export async function untilRunning(
  nimbus: Nimbus,
  name: string,
  { components }: Manifest,
  options: NimbusOptions & { readonly wait: number },
): Promise<TopologyStatus> {
  const spouts = components.filter(({ inputs }) => inputs.length === 0);
  const lanes = new Map(spouts.map(({ id, lane }) => [id, lane + 1]));
  const deadline = Date.now() + options.wait;
  for (; ; await sleep(POLL)) {
    const info = await nimbus.call(api.getTopologyInfo, { name });
    if (info.errors.some(([, errors]) => errors.length > 0)) {
      await sleep(GRACE);
      const error = startError(await nimbus.call(api.getTopologyInfo, { name }));
      await kill(nimbus, name, { ...options, drain: 0 });
      throw error;
    }
    const pulsing = info.executors
      .filter(({ component }) => lanes.has(component))
      .map(
        ({ component, stats }) =>
          total(stats?.specific.spout?.acked, isPulse) / lanes.get(component)!,
      );
    if (pulsing.length > 0 && pulsing.every((acked) => acked >= PULSES)) return toStatus(info);
    if (Date.now() < deadline) continue;
    const reason =
      info.executors.length === 0
        ? 'Nimbus has found no free worker slot for it'
        : "its workers have not reported. The supervisors' logs may say why";
    const message = `"${name}" was submitted, but after ${options.wait} ms ${reason}. It stays on the cluster until it is killed.`;
    throw new StormError('START_TIMEOUT', message, { value: name });
  }
}

function startError({ name, errors }: api.TopologyInfo): StormError {
  const all = withoutAftermath(errors)
    .flatMap(([component, reports]) => reports.map((report) => ({ component, ...report })))
    .sort((a, b) => a.seconds - b.seconds);
  const { component, text } = all[0]!;
  const hint = text.includes('Cannot run program')
    ? '\nThe supervisors need Node 20.19 or later. If it is not on their PATH, give the node option.'
    : '';
  const message = `it failed on the cluster, so "${name}" was killed.\n${withoutStack(text)}${hint}`;
  return new StormError('START_FAILED', message, { component });
}
