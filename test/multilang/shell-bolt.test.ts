import { existsSync } from 'node:fs';
import { ack, batch, execute, spout, toStream, Topology } from 'rxstorm';
import { shellBolt } from 'rxstorm/multilang';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { child, run } from './scripted-bolt.ts';
import { all, fixture, isRunning } from './support.ts';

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

  it("keeps an inherited PYTHONUNBUFFERED from a script on Storm's client alone", async () => {
    vi.stubEnv('PYTHONUNBUFFERED', '1');
    onTestFinished(() => void vi.unstubAllEnvs());
    const cwd = fixture('.');
    const runs = await Promise.all([
      run('env on_storm.py', ['PYTHONUNBUFFERED'], { cwd }),
      run('env on_storm.py', ['PYTHONUNBUFFERED'], { cwd, env: { PYTHONUNBUFFERED: 'x' } }),
      run('env on_pystorm.py', ['PYTHONUNBUFFERED'], { cwd }),
    ]);
    expect(runs.map(({ words }) => words)).toEqual([[null], ['x'], ['1']]);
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
});
