import { spawn } from 'node:child_process';
import { existsSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { firstValueFrom, NEVER, startWith } from 'rxjs';
import { ack, fieldsGrouping, spout } from 'rxstorm';
import { shellBolt } from 'rxstorm/multilang';
import { describe, expect, it } from 'vitest';
import { child, run } from '../multilang/scripted-bolt.ts';
import { all, failureOf, fixture, isRunning, once, until } from '../multilang/support.ts';

describe('a shell bolt with faults', () => {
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
