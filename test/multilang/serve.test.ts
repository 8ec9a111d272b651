import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { PassThrough, type Readable, type Writable } from 'node:stream';
import { pairwise } from 'rxjs';
import {
  ack,
  execute,
  fieldsGrouping,
  isTick,
  perTask,
  replay,
  spout,
  stateful,
  toStream,
} from 'rxstorm';
import { shellBolt, shellSpout } from 'rxstorm/multilang';
import { describe, expect, it, onTestFinished } from 'vitest';
import { runBolt } from '../../lib/multilang/child/bolt-server.ts';
import { connectToParent } from '../../lib/multilang/child/parent.ts';
import { runSpout } from '../../lib/multilang/child/spout-server.ts';
import { all, fixture, recorder, until } from './support.ts';

/** Plays a Storm worker. Reading `said` throws unless all the output is strict JSON frames. */
function worker(stdin: Writable, stdout: Readable) {
  const pidDir = mkdtempSync(join(tmpdir(), 'rxstorm-test-'));
  onTestFinished(() => rmSync(pidDir, { recursive: true }));
  let text = '';
  stdout.setEncoding('utf8').on('data', (chunk) => (text += chunk));
  const send = (message: object) => stdin.write(`${JSON.stringify(message)}\nend\n`);
  const context = {
    taskid: 2,
    componentid: 'ours',
    'task->component': { 1: 'up', 2: 'ours' },
    'stream->outputfields': { default: ['word'], pairs: ['a', 'b'] },
    'source->stream->fields': { up: { default: ['sentence'] } },
    'source->stream->grouping': { up: { default: { type: 'FIELDS', fields: ['sentence'] } } },
  };
  send({ pidDir, conf: { 'topology.max.spout.pending': null }, context });
  const said = (...commands: string[]) =>
    text
      .split('\nend\n')
      .slice(0, -1)
      .map((frame) => JSON.parse(frame))
      .filter(({ command }) => commands.length === 0 || commands.includes(command));
  const tuple = (id: string, sentence: string) =>
    send({ id, comp: 'up', stream: 'default', task: 1, tuple: [sentence] });
  return { send, tuple, said, pidDir, end: () => stdin.end() };
}

async function inProcess() {
  const [input, output] = [new PassThrough(), new PassThrough()];
  const storm = worker(input, output);
  return { ...storm, parent: await connectToParent({ input, output }) };
}

describe('serveBolt', () => {
  it('keeps console.log out of the protocol, and exits when stdin ends', async () => {
    const child = spawn(process.execPath, [fixture('served.mjs'), 'chatty']);
    const { tuple, said, end, pidDir } = worker(child.stdin, child.stdout);
    tuple('5470057346245219256', 'a b');
    end();
    expect(await once(child, 'close')).toEqual([0, null]);
    expect(said()[0]).toEqual({ pid: child.pid });
    expect(readdirSync(pidDir)).toEqual([String(child.pid)]);
    expect(said('log').map(({ msg }) => msg)).toEqual([
      'before the handshake',
      'end',
      '{"command":\nend',
    ]);
    const emit = { command: 'emit', anchors: ['5470057346245219256'], need_task_ids: false };
    expect(said('emit', 'ack')).toEqual([
      { ...emit, tuple: ['a'] },
      { ...emit, tuple: ['b'] },
      { command: 'ack', id: '5470057346245219256' },
    ]);
  });

  it('answers a heartbeat behind 1,000 tuples for a busy bolt, which never sees it', async () => {
    const { parent, tuple, send, said, end } = await inProcess();
    let release!: () => void;
    const gate = new Promise<void>((resolve) => (release = resolve));
    let calls = 0;
    const over = runBolt(
      parent,
      execute(() => (calls++, gate)),
    );
    for (let id = 0; id < 1000; id++) tuple(String(id), 'a');
    send({ id: 'h', comp: null, stream: '__heartbeat', task: -1, tuple: [] });
    await until(() => said('sync').length > 0);
    expect([calls, said('ack')]).toEqual([1, []]);
    release();
    end();
    await over;
    await until(() => said('ack').length === 1000);
    expect(calls).toBe(1000);
  });

  it('fails the input of any output that would kill a worker', async () => {
    const circular: Record<string, unknown> = {};
    circular.word = circular;
    const bad = [circular, [1, 2], toStream('', 1), toStream('default', 1, 3), Buffer.from('a')];
    const outputs = [...bad, toStream('pairs', { b: 2, a: 1 })];
    const { parent, tuple, said } = await inProcess();
    void runBolt(
      parent,
      execute(({ sentence }: { sentence: number }) => [outputs[sentence]]),
    );
    outputs.forEach((_, id) => tuple(String(id), String(id)));
    await until(() => said('ack').length === 1);
    expect(said('fail').map(({ id }) => id)).toEqual(['0', '1', '2', '3', '4']);
    expect(said('error')).toHaveLength(5);
    expect(said('emit')).toMatchObject([{ stream: 'pairs', tuple: [1, 2], anchors: ['5'] }]);
  });

  it("keys state by Storm's fields grouping, and delivers ticks", async () => {
    const { parent, tuple, send, said } = await inProcess();
    const count = stateful({
      initial: 0,
      update: (n, value) => (isTick(value) ? n * 10 : n + 1),
      emit: (n) => n,
      volatile: true,
    });
    void runBolt(parent, count);
    ['a', 'b', 'a'].forEach((word, id) => tuple(String(id), word));
    send({ id: 't', comp: '__system', stream: '__tick', task: -1, tuple: [2] });
    await until(() => said('ack').length === 4);
    expect(said('emit').map((emit) => emit.tuple[0])).toEqual([1, 1, 2, 20, 10]);
  });

  it.each([
    ['stateful', stateful({ initial: 0, update: (n) => n + 1, emit: (n) => n })],
    ['perTask', perTask(pairwise())],
  ])('refuses to ack what %s would keep only in memory', async (name, bolt) => {
    const { parent, tuple, said } = await inProcess();
    tuple('1', 'a');
    await expect(runBolt<unknown, unknown>(parent, bolt)).rejects.toMatchObject({
      code: 'VOLATILE_STATE',
      message: expect.stringMatching(`${name} keeps state only in memory.*volatile: true`),
    });
    await parent.close();
    expect(said('emit', 'ack')).toEqual([]);
  });

  it('gets field names and keys from shellBolt', async () => {
    const bolt = shellBolt(process.execPath, [fixture('served.mjs'), 'count'], {
      outputFields: ['word', 'n'],
    });
    const words = [{ word: 'a' }, { word: 'b' }, { word: 'a' }];
    const counts = await all(spout(words).pipe(fieldsGrouping('word', 1, bolt), ack()));
    expect(counts.map(({ word, n }) => [word, n].join(''))).toEqual(['a1', 'b1', 'a2']);
  });
});

describe('serveSpout', () => {
  it('syncs each command, emits a failed value again, and idles at its end', async () => {
    const { parent, send, said, end } = await inProcess();
    const acked: string[] = [];
    const over = runSpout(parent, ['a', 'b'], { backoff: 0, onAck: (value) => acked.push(value) });
    let commands = 0;
    const ask = async (command: string, id = '') => {
      send({ command, id });
      commands++;
      await until(() => said('sync').length === commands);
    };
    await ask('activate');
    while (said('emit').length < 2) await ask('next');
    await ask('fail', said('emit')[0].id);
    await ask('ack', said('emit')[1].id);
    while (said('emit').length < 3) await ask('next');
    await ask('ack', said('emit')[2].id);
    await ask('next');
    await ask('deactivate');
    expect(said('emit').map(({ tuple }) => tuple[0])).toEqual(['a', 'b', 'a']);
    expect(acked).toEqual(['b', 'a']);
    end();
    await over;
  });

  it('ends under shellSpout, and lets a dead letter rest', async () => {
    const options = { outputFields: ['n'], logger: recorder().logger };
    const source = shellSpout<{ n: number }>(
      process.execPath,
      [fixture('served.mjs'), 'numbers'],
      options,
    );
    const dead: unknown[] = [];
    const numbers = await all(
      spout(source).pipe(
        replay({ retries: 0, deadLetter: ({ value }) => dead.push(value) }),
        execute(({ n }) => (n === 7 ? Promise.reject(new Error('no')) : [n])),
        ack(),
      ),
    );
    expect([new Set(numbers).size, numbers.length, dead]).toEqual([499, 499, [{ n: 7 }]]);
  });
});
