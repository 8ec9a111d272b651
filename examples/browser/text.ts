/** A text as the playground reads it. */
export interface Text {
  readonly name: string;
  /** Lower-case words with one space between them. */
  readonly lines: readonly string[];
  readonly words: number;
  readonly commonest: string;
}

export const MAX_SIZE = 20_000_000;
/** Longer lines are cut into several, so that each makes a tree small enough to follow. */
const LINE_WORDS = 8;
const WORD = /[\p{L}\p{M}\p{N}]+(?:['’][\p{L}\p{M}]+)*/gu;

export function wordsOf(line: string): string[] {
  return line.split(' ');
}

/** The plain count that the topologies are checked against. */
export function tally(counts: Map<string, number>, line: string): Map<string, number> {
  for (const word of wordsOf(line)) counts.set(word, (counts.get(word) ?? 0) + 1);
  return counts;
}

export function parseText(name: string, source: string): Text {
  if (source.length > MAX_SIZE) throw tooLarge(name);
  if (source.includes('\0')) throw notText(name);
  const lines: string[] = [];
  let words = 0;
  for (const line of source
    .normalize()
    .toLowerCase()
    .split(/[\r\n]+/)) {
    const found = line.match(WORD) ?? [];
    words += found.length;
    for (let start = 0; start < found.length; start += LINE_WORDS) {
      lines.push(found.slice(start, start + LINE_WORDS).join(' '));
    }
  }
  if (words === 0) throw new Error(`There are no words in ${name}.`);
  const [commonest] = [...lines.reduce(tally, new Map())].reduce((a, b) => (b[1] > a[1] ? b : a));
  return { name, lines, words, commonest };
}

export async function readText(file: File): Promise<Text> {
  if (file.size > MAX_SIZE) throw tooLarge(file.name);
  const bytes = await file.arrayBuffer();
  let source: string;
  try {
    source = new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  } catch (cause) {
    throw notText(file.name, cause);
  }
  return parseText(file.name, source);
}

function notText(name: string, cause?: unknown): Error {
  return new Error(`${name} is not UTF-8 text. Save it as UTF-8, or paste it.`, { cause });
}

function tooLarge(name: string): Error {
  return new Error(`The playground takes 20 MB at most, and ${name} is larger.`);
}

export const SAMPLE: Text = parseText(
  'the sample',
  `storm clouds cross the bay
  cold wind brings rain
  grey clouds hide old hills
  a storm wakes ships
  sails ride cold wind
  thunder follows storm light
  hail drums over town
  gulls ride storm clouds
  night rain fills sails
  storm light finds ships
  wind brings grey waves
  night storm ends`,
);
