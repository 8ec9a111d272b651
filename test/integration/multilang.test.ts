import { execFileSync, spawnSync } from 'node:child_process';
import { ack, replay, spout } from 'rxstorm';
import { shellBolt, shellSpout } from 'rxstorm/multilang';
import { beforeAll, describe, expect, it } from 'vitest';
import { all, fixture, recorder } from '../multilang/support.ts';

function need(install: string, command: string, ...args: string[]) {
  beforeAll(() => {
    if (spawnSync(command, args).status === 0) return;
    throw new Error(`These tests need \`${command} ${args.join(' ')}\` to work. Run: ${install}`);
  });
}

const example = (...args: string[]) =>
  execFileSync(process.execPath, ['--import', 'tsx', ...args], { encoding: 'utf8' });

function splits(language: string, command: string, script: string) {
  it('counts words in the example', () => {
    expect(example('examples/multilang/word-count.ts', language)).toMatch(
      /^4 the\n2 harbour\n2 rain\n1 again\n/,
    );
  });

  it('keeps text intact under LANG=C, and fails a tuple that raises an error', async () => {
    const dead: unknown[] = [];
    const bolt = shellBolt(command, [script], {
      outputFields: ['word'],
      cwd: 'examples/multilang',
      env: { LANG: 'C', LC_ALL: 'C' },
      logger: recorder().logger,
    });
    const outputs = await all(
      spout([[], 'שלום 😀\nend\n"so"']).pipe(
        replay({ retries: 0, deadLetter: ({ error }) => dead.push(error) }),
        bolt,
        ack(),
      ),
    );
    expect(outputs.map(({ word }) => word)).toEqual(['שלום', '😀', 'end', '"so"']);
    expect(dead).toMatchObject([{ code: 'CHILD_FAILED_TUPLE' }]);
  });
}

describe('R', () => {
  need('apt-get install r-base-core r-cran-rjson', 'Rscript', '-e', 'library(rjson)');
  splits('r', 'Rscript', 'split.R');

  it('runs the arithmetic example', () => {
    expect(example('examples/multilang/arithmetic.ts')).toBe(
      'sum 7\ndifference -1\nsum 12.5\ndifference 7.5\n',
    );
  });

  it("gives a client like CRAN's a list, whatever the types of the fields", async () => {
    const options = { outputFields: ['n'], logger: recorder().logger };
    const bolt = shellBolt('Rscript', [fixture('like-cran.R')], options);
    const outputs = await all(spout(['a', [1, 2], ['a', 'b', 3]]).pipe(bolt, ack()));
    expect(outputs).toEqual([{ n: 1 }, { n: 2 }, { n: 3 }]);
  });
});

describe('Ruby', () => {
  need('apt-get install ruby', 'ruby', '-rjson', '-e', '');
  splits('ruby', 'ruby', 'split.rb');
});

describe('Python', () => {
  need('apt-get install python3', 'python3', '-V');
  splits('python', 'python3', 'split.py');
});

describe('pystorm', () => {
  need('python3 -m pip install pystorm==3.1.4', 'python3', '-c', 'import pystorm');
  const script = fixture('on_pystorm.py');
  const options = { outputFields: ['x'], logger: recorder().logger };

  it('runs a bolt, and dead-letters only the tuple that it dies on', async () => {
    const dead: unknown[] = [];
    const outputs = await all(
      spout(['a b', 'bad', 'c']).pipe(
        replay({ retries: 1, deadLetter: (letter) => dead.push(letter) }),
        shellBolt('python3', [script, 'split'], { ...options, inputFields: ['sentence'] }),
        ack(),
      ),
    );
    expect(outputs).toEqual([{ x: 'a' }, { x: 'b' }, { x: 'c' }]);
    expect(dead).toMatchObject([
      { value: 'bad', error: { message: expect.stringContaining('no good') } },
    ]);
  });

  it('runs a batching bolt on ticks', async () => {
    const bolt = shellBolt('python3', [script, 'sum'], { ...options, tickInterval: 50 });
    expect(await all(spout([1, 2, 3]).pipe(bolt, ack()))).toEqual([{ x: 6 }]);
  });

  it('runs a spout', async () => {
    const source = shellSpout('python3', [script, 'numbers'], options);
    expect(await all(spout(source).pipe(ack()))).toEqual([{ x: 1 }, { x: 2 }, { x: 3 }]);
  });
});
