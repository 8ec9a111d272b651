import { ack, execute, replay, spout } from 'rxstorm';
import { shellSpout } from 'rxstorm/multilang';
import { take } from 'rxjs';
import { expect, it } from 'vitest';
import { all, failureOf, fixture, isRunning, once, recorder, until } from './support.ts';

function child(script: string[], options = {}) {
  const log = recorder();
  const source = shellSpout(process.execPath, [fixture('spout.mjs'), ...script], {
    outputFields: ['n'],
    logger: log.logger,
    ...options,
  });
  return { source, ...log };
}

it('gives ids back with their JSON type, fails dead letters, and ends with its child', async () => {
  const ids = ['"a"', '7', '{"p":[1]}', '9223372036854775807'];
  const emits = ids.map((id, n) => `"id":${id},"tuple":[${n}]`);
  const { source, notes } = child([...emits, '"tuple":[4]', '"id":"wide","tuple":[5,5]', 'exit']);
  const refuseOne = execute(({ n }: { n: unknown }) => {
    if (n === 1) throw new Error('no');
    return [n];
  });
  const policy = replay<{ n: unknown }>({ retries: 0, deadLetter() {} });
  expect(await all(spout(source).pipe(policy, refuseOne, ack()))).toEqual([0, 2, 3, 4]);
  expect(notes('heard')).toEqual([
    '{"command":"activate","id":""}',
    ...ids.map((id) => `{"command":"${id === '7' ? 'fail' : 'ack'}","id":${id}}`),
    '{"command":"fail","id":"wide"}',
  ]);
});

it('deactivates and ends an endless child on unsubscribe', async () => {
  const { source, notes } = child(['endless']);
  expect(await all(spout(source).pipe(ack(), take(3)))).toEqual([{ n: 1 }, { n: 2 }, { n: 3 }]);
  await until(() => !isRunning(notes('pid')[0]));
  expect(notes('heard').at(-1)).toContain('deactivate');
});

it.each([
  ['crashOnce', {}],
  ['spinOnce', { hangTimeout: 1500 }],
])('restarts its child: %s', async (step, options) => {
  const { source, notes } = child([step, '"tuple":[1]', 'exit'], { env: once(), ...options });
  expect(await all(spout(source).pipe(ack()))).toEqual([{ n: 1 }]);
  expect(notes('pid').map(isRunning)).toEqual([false, false]);
});

it('takes status 0 after a reported error for a crash', async () => {
  const error = await failureOf(spout(child(['report'], { maxRestarts: 0 }).source).pipe(ack()));
  expect(error).toMatchObject({
    code: 'CHILD_FAILED',
    message: expect.stringMatching(/no such table/),
  });
});

it('says that its command is missing', async () => {
  const source = shellSpout('no-such-command', [], { outputFields: ['n'] });
  expect(await failureOf(spout(source).pipe(ack()))).toMatchObject({ code: 'COMMAND_NOT_FOUND' });
});
