import { ack, replay, spout } from 'rxstorm';
import { shellBolt } from 'rxstorm/multilang';
import { all, fixture, recorder } from './support.ts';

export function child(mode: string, options = {}) {
  const log = recorder();
  const bolt = shellBolt(process.execPath, [fixture('bolt.mjs'), ...mode.split(' ')], {
    outputFields: ['word'],
    logger: log.logger,
    ...options,
  });
  return { bolt, ...log };
}

export async function run(mode: string, inputs: unknown[], options = {}, policy = {}) {
  const { bolt, ...log } = child(mode, options);
  const dead: { error: { code?: string } }[] = [];
  const acked: unknown[] = [];
  const outputs = await all(
    spout(inputs, { onAck: (value) => acked.push(value) }).pipe(
      replay({ backoff: 1, deadLetter: (letter) => dead.push(letter as never), ...policy }),
      bolt,
      ack(),
    ),
  );
  return { outputs, words: outputs.map(({ word }) => word), dead, acked, ...log };
}
