import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { build, createServer, preview } from 'vite';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { eventually, toNumber, useChromium } from '../dashboard/browser.ts';

const open = useChromium();
const scratch = mkdtempSync(join(tmpdir(), 'rxstorm-playground-'));
const local = { host: '127.0.0.1', port: 0 };
const config = {
  root: 'examples/browser',
  logLevel: 'warn',
  cacheDir: join(scratch, 'cache'),
  build: { outDir: join(scratch, 'site'), emptyOutDir: true },
} as const;
let site;

beforeAll(async () => {
  await build(config);
  site = await preview({ ...config, base: '/any/path/', preview: local });
});
afterAll(async () => {
  await site.close();
  rmSync(scratch, { recursive: true, force: true });
});

/** The built site on a clock that moves only in `play`, with seeded chance. */
async function lesson(id, options = {}) {
  const opened = await open({ reducedMotion: 'reduce', ...options });
  const { page, button, stat, texts } = opened;
  await page.addInitScript(() => {
    let state = 7;
    Math.random = () => (state = (Math.imul(state, 1_664_525) + 1_013_904_223) >>> 0) / 2 ** 32;
  });
  await page.clock.install({ time: 0 });
  await page.clock.pauseAt(3_600_000);
  await page.goto(`${site.resolvedUrls.local[0]}#${id}`);
  const play = (seconds) => page.clock.runFor(seconds * 1000);
  return {
    ...opened,
    play,
    number: async (label) => toNumber(await stat(label)),
    pieces: async () => (await texts('.top-words li small')).map(toNumber),
    drain: async () => {
      await button('Pause').click();
      await play(30);
      expect(await texts('[data-spout], [data-open]')).toEqual(['paused', '0']);
    },
  };
}

describe('the lessons', () => {
  test("shuffle splits a word's count, and fields does not", async () => {
    const { button, play, pieces, texts } = await lesson('fields');
    await play(8);
    expect(await pieces()).toEqual(Array(10).fill(1));
    await button('shuffle').press('Enter');
    await play(8);
    expect((await pieces())[0]).toBeGreaterThan(1);
    expect((await texts('.lab .code'))[0]).toContain('words.shuffleGrouping()');
  });

  test('partial key evens out a hot key', async () => {
    const { button, play, number, pieces } = await lesson('hot-key');
    await play(6);
    expect(await number('Busiest task')).toBeGreaterThan(50);
    await button('Partial key').click();
    await play(6);
    expect(await number('Busiest task')).toBeLessThan(36);
    expect(Math.max(...(await pieces()))).toBe(2);
  });

  test('backpressure holds the spout until the slow task recovers', async () => {
    const { page, play, texts, number } = await lesson('backpressure');
    const readIn = async (seconds) => {
      const before = await number('Words read');
      await play(seconds);
      return (await number('Words read')) - before;
    };
    await play(12);
    const held = await readIn(4);
    expect(await texts('[data-spout]')).toEqual(['held back']);
    await page.getByLabel('Slow down').press('Space');
    expect(await readIn(4)).toBeGreaterThan(2 * held);
  });

  test('failed trees are replayed and the counts stay exact', async () => {
    const { play, drain, number, stat } = await lesson('replay');
    await play(7);
    await drain();
    expect(await number('Replays')).toBeGreaterThan(5);
    expect(await number('Words counted')).toBe(await number('Words read'));
    expect(await stat('Against a plain count')).toBe('Exact');
  });

  test('replay from the root counts words twice', async () => {
    const { play, drain, number, stat } = await lesson('at-least-once');
    await play(6);
    await drain();
    const extra = (await number('Words counted')) - (await number('Words read'));
    expect(extra).toBeGreaterThan(0);
    expect(await stat('Against a plain count')).toBe(`${extra} too many`);
  });

  test('tuples move, unless the visitor prefers calm', async () => {
    const { page, play } = await lesson('hot-key');
    await page.evaluate(() => {
      globalThis.moved = 0;
      new MutationObserver((changes) => {
        const added = changes.flatMap(({ addedNodes }) => [...addedNodes]);
        globalThis.moved += added.filter((node) => node.matches?.('.particle')).length;
      }).observe(document.body, { childList: true, subtree: true });
    });
    await play(2);
    expect(await page.evaluate(() => globalThis.moved + document.getAnimations().length)).toBe(0);
    await page.emulateMedia({ reducedMotion: 'no-preference' });
    await play(1);
    expect(await page.evaluate(() => globalThis.moved)).toBeGreaterThan(10);
  });
});

test('counts pasted and dropped text once, on a narrow screen', async () => {
  const { page, button, play, texts, stat, overflows } = await lesson('fields', {
    viewport: { width: 375, height: 700 },
  });
  const drop = (bytes) =>
    page.evaluate(
      (content) => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([new Uint8Array(content)], 'mine.txt'));
        document.body.dispatchEvent(new DragEvent('drop', { dataTransfer, bubbles: true }));
      },
      [...bytes],
    );
  await page.getByRole('textbox', { name: 'Your text' }).fill('Fish, fish!\n<b>FISH');
  await button('Count it').click();
  await play(5);
  expect(await texts('.top-words .word, .top-words b')).toEqual(['fish', '3', 'b', '1']);

  await drop(Buffer.from('\uFEFFשלום שלום\r\n\r\nwörld\r\n'));
  await page.getByText('Reading mine.txt: 3 words').waitFor();
  await play(5);
  expect(await texts('.top-words .word, .top-words b')).toEqual(['שלום', '2', 'wörld', '1']);
  expect(await stat('Against a plain count')).toBe('Exact');
  await drop([0xff, 0xfe]);
  await page.getByRole('alert').getByText('mine.txt is not UTF-8').waitFor();
  expect(await overflows()).toBe(false);
});

test('places blue, green and yellow, by keyboard', async () => {
  const { page, texts } = await lesson('fields');
  expect(await texts('#placement .executor')).toEqual([
    'blue1',
    'green34',
    'yellow7',
    'yellow9',
    'yellow11',
    'blue2',
    'green56',
    'yellow8',
    'yellow10',
    'yellow12',
  ]);
  await page.getByRole('slider', { name: 'Workers', exact: true }).press('ArrowRight');
  await page.keyboard.press('Tab');
  await page.keyboard.press('ArrowRight');
  expect(await texts('#placement .total, #placement .worker-head small')).toEqual([
    '11 executors, 13 tasks',
    '4 executors, 5 tasks',
    '4 executors, 5 tasks',
    '3 executors, 3 tasks',
  ]);
});

test.each(['built', 'served'])('full speed is exact on Web Workers when %s', async (how) => {
  const server =
    how === 'built' ? site : await (await createServer({ ...config, server: local })).listen();
  if (server !== site) onTestFinished(() => server.close());
  const { page, button, stat } = await open({ reducedMotion: 'reduce' });
  await page.goto(server.resolvedUrls.local[0]);
  await page.getByRole('slider', { name: 'Web Workers' }).fill('2');
  await button('Run').click();
  await eventually(async () => toNumber(await stat('Words counted', '#speed'))).toBeGreaterThan(
    100_000,
  );
  expect(page.workers()).toHaveLength(2);
  await button('Stop').click();
  await eventually(() => stat('Against a plain count', '#speed')).toBe('Exact');
  await eventually(() => page.workers()).toHaveLength(0);
});
