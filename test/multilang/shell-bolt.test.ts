import { spawn } from 'node:child_process';
import { existsSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { firstValueFrom, NEVER, startWith } from 'rxjs';
import { ack, batch, execute, fieldsGrouping, replay, spout, toStream, Topology } from 'rxstorm';
import { shellBolt } from 'rxstorm/multilang';
import { describe, expect, it } from 'vitest';
import { shellComponentOf } from '../../lib/multilang/shell-component.ts';
import { all, failureOf, fixture, isRunning, once, recorder, until } from './support.ts';

function child(mode: string, options = {}) {
  const log = recorder();
  const bolt = shellBolt(process.execPath, [fixture('bolt.mjs'), ...mode.split(' ')], {
    outputFields: ['word'],
    logger: log.logger,
    ...options,
  });
  return { bolt, ...log };
}

async function run(mode: string, inputs: unknown[], options = {}, policy = {}) {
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

/** For the mode `say`. */
const frames = (...texts: string[]) => texts.map((text) => `${text}\nend\n`).join('');
const ACK = '{"command":"ack","id":"$ID"}';
const emit = (parts: string) => `{"command":"emit","anchors":["$ID"],${parts}}`;

describe('the protocol', () => {
  it('runs a child, and leaves neither it nor its pid directory', async () => {
    const { outputs, acked, notes, texts } = await run('split', ['a b', 'c'], { conf: { n: 1 } });
    expect(outputs).toEqual([{ word: 'a' }, { word: 'b' }, { word: 'c' }]);
    expect(acked).toEqual(['a b', 'c']);
    const [handshake] = notes('handshake');
    expect(handshake).toMatchObject({
      conf: { n: 1, 'topology.message.timeout.secs': 30 },
      context: { taskid: 1, 'stream->outputfields': { default: ['word'] } },
    });
    expect(existsSync(handshake.pidDir)).toBe(false);
    expect(notes('pid').map(isRunning)).toEqual([false]);
    expect(texts('warn')).toEqual([]);
  });

  it('starts no child without input', async () => {
    expect(await all(spout([]).pipe(shellBolt('no-such-command'), ack()))).toEqual([]);
  });

  it('sends objects and arrays as their fields, and other values as one', async () => {
    const { words } = await run('describe', [{ b: 1, a: [2] }, [1, 2], 'x', null, new Date(0)]);
    expect(words.map((message) => Object(message).tuple)).toEqual([
      [1, [2]],
      [1, 2],
      ['x'],
      [null],
      ['1970-01-01T00:00:00.000Z'],
    ]);
  });

  it('picks inputFields by name, and fails what cannot be sent', async () => {
    const inputs = [{ b: 2, c: 0, a: 1 }, { a: 1 }, { a: 1, b: new Map() }];
    const { words, dead, notes } = await run('describe', inputs, { inputFields: ['a', 'b'] });
    expect(words).toEqual([{ comp: 'input', stream: 'default', task: 0, tuple: [1, 2] }]);
    expect(dead.map(({ error }) => error.code)).toEqual(['WRONG_FIELDS', 'UNSENDABLE']);
    expect(notes('handshake')[0].context['source->stream->fields']).toEqual({
      input: { default: ['a', 'b'] },
    });
  });

  it('round-trips any text and number, a byte at a time under LANG=C', async () => {
    const values = ['שלום 😀 \nend\n', 9223372036854775807n, NaN, '5470057346245219256'];
    expect((await run('echo', values, { env: { LANG: 'C' } })).words).toEqual(values);
  });

  it('accepts what Storm accepts, and answers the emits that ask for task ids', async () => {
    const { words, notes, texts, dead } = await run('say', [
      frames(`{"command":"emit","anchors":"$ID","tuple":["a"]}`, `${ACK}\r`),
      frames(emit('"stream":null,"task":null,"tuple":["b"],"need_task_ids":false'), ACK),
      frames(emit('"stream":"","tuple":"c","need_task_ids":true'), '{"command":"ack","id":$ID}'),
      frames(`{'command':'emit','anchors':null,'tuple':['d'],}`, ACK),
    ]);
    expect(words).toEqual(['a', 'b', 'c', 'd']);
    expect(notes('taskIds')).toHaveLength(3);
    expect([...dead, ...texts('warn')]).toEqual([]);
  });

  it('sends task ids ahead when told that the client queues them', async () => {
    const { notes } = await run('say', [frames(emit('"tuple":[1]'), ACK)], { earlyTaskIds: true });
    expect(notes('taskIds').length).toBeGreaterThan(1000);
  });

  it('passes on logs, errors and metrics', async () => {
    const metrics: unknown[] = [];
    const logs = [0, 3, 4, 9].map(
      (level) => `{"command":"log","msg":"L${level}","level":${level}}`,
    );
    const said = ['{"command":"error","msg":"E"}', '{"command":"metrics","name":"m","params":2}'];
    const { texts } = await run('say', [frames(...logs, ...said, ACK)], {
      name: 'kid',
      onMetric: (...metric: unknown[]) => metrics.push(metric),
    });
    expect(texts('debug')).toEqual(['kid: L0']);
    expect(texts('info')).toContain('kid: L9');
    expect(texts('warn')).toEqual(['kid: L3']);
    expect(texts('error')).toEqual(['kid: L4', 'kid: E']);
    expect(metrics).toEqual([['m', 2]]);
  });

  it('addresses named streams and direct emits, and outlives bad emits', async () => {
    const { outputs, dead, notes } = await run(
      'say',
      [
        frames(emit('"stream":"odd","tuple":[1,2]'), emit('"task":7,"tuple":[3]'), ACK),
        frames(emit('"tuple":["dropped"]'), emit('"stream":"other","tuple":[1]'), ACK),
        frames(emit('"tuple":[1,2]'), ACK),
        frames('{"command":"emit","tuple":[]}', ACK, ACK),
      ],
      { streams: { odd: ['a', 'b'] } },
    );
    expect(outputs).toEqual([toStream('odd', { a: 1, b: 2 }), toStream('default', { word: 3 }, 7)]);
    const codes = dead.map(({ error }) => error.code);
    expect(codes).toEqual(['UNDECLARED_STREAM', 'WRONG_FIELDS', 'WRONG_FIELDS']);
    expect(notes('pid')).toHaveLength(1);
  });

  it.each(['cran', 'cran printed'])("runs the R manual's example: %s", async (mode) => {
    const input = ['snow white and the seven dwarfs', 'field2', 3, 4];
    const { words, acked, dead, texts } = await run(mode, [input, ['', '', 5, 5]]);
    expect(words).toEqual(['7', '-1', '10', '0']);
    expect([acked.length, dead.length]).toEqual([2, 0]);
    expect(texts('warn')).toEqual([expect.stringContaining('The ack stands')]);
    expect(texts('info').join()).toMatch(/bolt initializing.*a "quoted"\nline/);
  });

  it('waits at the end for a child that acks first', async () => {
    const { words, notes } = await run('ackFirst', ['a']);
    expect(words).toEqual(['a']);
    expect(notes('taskIds')).toHaveLength(1);
  });

  it('holds back input while unanchored outputs pile up downstream', async () => {
    const { bolt } = child('say', { concurrency: 1 });
    const loose = '{"command":"emit","tuple":[1],"need_task_ids":false}';
    const inputs = Array(3).fill(frames(...Array(1000).fill(loose), ACK));
    const count = batch({ size: 10_000, time: Infinity }, (values) => [values.length]);
    expect(await all(spout(inputs).pipe(bolt, count, ack()))).toEqual([1000, 1000, 1000]);
  });

  it('acks for a child that never does, with autoAck', async () => {
    const { words, acked } = await run('noAcks', ['a b', 'c'], { autoAck: true });
    expect([words, acked]).toEqual([
      ['a', 'b', 'c'],
      ['a b', 'c'],
    ]);
  });

  it('ticks a child that has all the tuples that it may', async () => {
    const { words } = await run('batch', [1, 2, 3, 4], { tickInterval: 20, concurrency: 2 });
    expect(words).toEqual([3, 7]);
  });

  it('drains a flood on stderr', async () => {
    expect((await run('noisy', ['a'])).acked).toEqual(['a']);
  });
});

describe('faults', () => {
  const lines = Array.from({ length: 60 }, (_, n) => `a${n} b${n}`);
  const expected = [...lines.flatMap((line) => line.split(' ')), 'x', 'y'].toSorted();

  it.each([
    ['kill', {}, 2],
    ['garbage', {}, 2],
    ['spin', { hangTimeout: 1500 }, 2],
    ['raise', {}, 2],
    ['fail', {}, 1],
  ])('keeps counts exact after one %s', async (mishap, options, starts) => {
    const inputs = lines.toSpliced(30, 0, `x once:${mishap} y`);
    const { words, dead, notes } = await run('split', inputs, { env: once(), ...options });
    expect(words.map(String).toSorted()).toEqual(expected);
    expect(dead).toEqual([]);
    expect(notes('pid').map(isRunning)).toEqual(Array(starts).fill(false));
  });

  it.each([
    ['spin', 2],
    ['forget', 1],
  ])('retries a tuple that times out: %s', async (mishap, starts) => {
    const inputs = [`a once:${mishap}`, 'b'];
    const { words, notes } = await run('split', inputs, { env: once() }, { timeout: 500 });
    expect(words.map(String).toSorted()).toEqual(['a', 'b']);
    expect(notes('pid')).toHaveLength(starts);
  });

  it.each([
    ['exit', /status 3.*out of cheese/s],
    ['raise', /Traceback: no good/],
  ])('blames only the tuple that makes the child %s', async (mishap, message) => {
    const inputs = ['a', `b always:${mishap}`, 'c', 'd'];
    const { words, dead } = await run('split', inputs, {}, { retries: 0 });
    expect(words).toEqual(['a', 'c', 'd']);
    expect(dead).toMatchObject([
      { value: inputs[1], error: { message: expect.stringMatching(message) } },
    ]);
  });

  it("keeps a key's order across a crash", async () => {
    const { bolt } = child('split', { env: once() });
    const inputs = ['a1', 'b1 once:kill', 'a2', 'b2', 'a3'];
    const outputs = await all(
      spout(inputs).pipe(
        fieldsGrouping((line) => line[0], 1, bolt),
        ack(),
      ),
    );
    const of = (key: string) => outputs.map(({ word }) => String(word)).filter((w) => w[0] === key);
    expect([of('a'), of('b')]).toEqual([
      ['a1', 'a2', 'a3'],
      ['b1', 'b2'],
    ]);
  });

  it('counts a batch once if the child dies between its acks', async () => {
    const { words } = await run('batch', [1, 10, 100], { tickInterval: 20, env: once() });
    expect(words).toEqual([1, 10, 100]);
  });

  it("does not time out tuples that queue in a slow child's stdin", async () => {
    const { words, dead } = await run('slow', Array(35).fill(20), {}, { timeout: 500, retries: 0 });
    expect([words.length, dead]).toEqual([35, []]);
  });

  it('ends the run when a child keeps failing, even with deadLetter', async () => {
    const error = await run('split', Array(20).fill('always:exit'), { maxRestarts: 1 }).catch(
      (e) => e,
    );
    expect(error).toMatchObject({ code: 'CHILD_FAILED', value: { status: 3 } });
    expect(error.message).toMatch(/2 times in a row.*status 3.*out of cheese/s);
  });

  it.each([
    ['no-such-command', [], {}, 'COMMAND_NOT_FOUND', /"no-such-command" was not found\. Install/],
    ['echo a; echo b', [], {}, 'COMMAND_NOT_FOUND', /No shell is involved/],
    [fixture('wire.mjs'), [], {}, 'SPAWN_FAILED', /Make it executable/],
    ['node', [], { cwd: fixture('nowhere') }, 'SPAWN_FAILED', /cwd .* does not exist/],
    ['node', ['-p', '"usage"'], { maxRestarts: 0 }, 'CHILD_FAILED', /handshake.*"usage"/s],
    ['node', ['-e', 'for(;;);'], { maxRestarts: 0, hangTimeout: 50 }, 'CHILD_FAILED', /flush/],
  ])('explains why %s %j cannot run', async (command, args, options, code, message) => {
    const error = await failureOf(spout([1]).pipe(shellBolt(command, args, options), ack()));
    expect(error).toMatchObject({ code, message: expect.stringMatching(message) });
  });

  it('ends a child that ignores SIGTERM, and its own child, on unsubscribe', async () => {
    const { bolt, notes } = child('stubborn');
    const { word: helper } = await firstValueFrom(
      spout(NEVER.pipe(startWith(1))).pipe(bolt, ack()),
    );
    expect(existsSync(notes('handshake')[0].pidDir)).toBe(false);
    await until(() => !isRunning(notes('pid')[0]) && !isRunning(helper as number));
  });

  it('leaves no child when a signal ends the host', async () => {
    const host = spawn(process.execPath, [fixture('host.mjs')]);
    const line = await new Promise<string>((resolve) =>
      createInterface(host.stdout).once('line', resolve),
    );
    const { pid, handshake } = JSON.parse(line.slice(line.indexOf('{')));
    host.kill('SIGTERM');
    await until(() => host.signalCode === 'SIGTERM' && !isRunning(pid));
    expect(existsSync(handshake.pidDir)).toBe(false);
  });
});

describe('in a topology', () => {
  async function outputsOf(topology: Topology) {
    const outputs: unknown[] = [];
    await topology.run({ onOutput: (output) => void outputs.push(output) }).done;
    return outputs;
  }

  it('tells each child where it stands and where each tuple came from', async () => {
    const { bolt, notes } = child('describe');
    const seen: unknown[] = [];
    const topology = new Topology('t');
    const left = topology.spout('left', [1]);
    const right = topology.spout('right', [toStream('side', 2)]);
    const inputs = [left.globalGrouping(), right.stream('side').globalGrouping()];
    const shell = topology.bolt('shell', inputs, bolt);
    topology.bolt(
      'sink',
      shell.shuffleGrouping(),
      execute(({ word }) => void seen.push(word)),
    );
    await outputsOf(topology);
    const { context, conf } = notes('handshake')[0];
    const taskOf = (id: string) =>
      Number(
        Object.keys(context['task->component']).find((n) => context['task->component'][n] === id),
      );
    expect(context).toMatchObject({ componentid: 'shell', taskid: taskOf('shell') });
    expect(conf['topology.name']).toBeTypeOf('string');
    expect(seen).toEqual([
      { comp: 'left', stream: 'default', task: taskOf('left'), tuple: [1] },
      { comp: 'right', stream: 'side', task: taskOf('right'), tuple: [2] },
    ]);
  });

  it('goes on ticking a batching child after the input has ended', async () => {
    const sums: unknown[] = [];
    const topology = new Topology('t');
    const numbers = topology.spout('numbers', [1, 2, 3]);
    const shell = topology.bolt(
      'sum',
      [numbers.shuffleGrouping(), topology.ticks(20)],
      child('batch').bolt,
    );
    topology.bolt(
      'sink',
      shell.shuffleGrouping(),
      execute(({ word }) => void sums.push(word)),
    );
    await outputsOf(topology);
    expect(sums).toEqual([6]);
  });
});

describe('arguments', () => {
  it('are checked', () => {
    expect(() => shellBolt('')).toThrow(/the command must be/);
    expect(() => shellBolt('a', { outputFields: [] } as never)).toThrow(/the arguments must be/);
    expect(() => shellBolt('a', [], { outputFields: ['x', 'x'] })).toThrow(/distinct field names/);
    expect(() => shellBolt('a', [], { fields: [] } as never)).toThrow(/no option "fields"/);
    expect(() => shellBolt('a', [], { conf: { f() {} } })).toThrow(/no JSON form/);
  });

  it('can be read off the bolt', () => {
    const bolt = shellBolt('ruby', ['a.rb'], { outputFields: ['x'] });
    expect(shellComponentOf(bolt)).toMatchObject({
      command: 'ruby',
      args: ['a.rb'],
      outputFields: ['x'],
    });
    expect(shellComponentOf(execute(() => []))).toBeUndefined();
  });
});
