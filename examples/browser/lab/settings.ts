export interface Settings {
  readonly grouping: 'fields' | 'shuffle' | 'partialKey';
  readonly splitTasks: number;
  readonly countTasks: number;
  readonly from: 'failure' | 'root';
  /** Lines per second. */
  readonly rate: number;
  /** The share of words that become the text's commonest. */
  readonly skew: number;
  /** The share of attempts that fail. */
  readonly failures: number;
  readonly slow: boolean;
}

export const MAX_PENDING = 30;
export const BACKOFF = 200;
/** Milliseconds that a count task works on a word. */
export const WORK = { usual: 60, slow: 700 };

export interface Lesson {
  readonly id: string;
  readonly title: string;
  readonly text: string;
  readonly settings: Settings;
}

const BASE: Settings = {
  grouping: 'fields',
  splitTasks: 2,
  countTasks: 4,
  from: 'failure',
  rate: 3,
  skew: 0,
  failures: 0,
  slow: false,
};

export const LESSONS: readonly Lesson[] = [
  {
    id: 'fields',
    title: 'Fields',
    text: 'A fields grouping sends a word to the same task every time. One task holds its whole count, so each bar under Top words has one colour.',
    settings: BASE,
  },
  {
    id: 'shuffle',
    title: 'Shuffle',
    text: "Shuffle deals words to the tasks in turn. The load is even, but a word's count is now in pieces, and no task knows the total.",
    settings: { ...BASE, grouping: 'shuffle' },
  },
  {
    id: 'hot-key',
    title: 'A hot key',
    text: 'Half the words are now the same word. Fields must send them all to one task, which falls behind while the others idle. More tasks would not help.',
    settings: { ...BASE, skew: 0.5, rate: 8 },
  },
  {
    id: 'partial-key',
    title: 'Partial key',
    text: 'The same hot key, but each word has two tasks and goes to the less loaded. The load evens out, and a count is in two pieces at most.',
    settings: { ...BASE, skew: 0.5, rate: 8, grouping: 'partialKey' },
  },
  {
    id: 'backpressure',
    title: 'Backpressure',
    text: `One task is slow. A line is a tree that stays open until its last word is counted, and at ${MAX_PENDING} open trees the spout waits. The queue stops growing and nothing is dropped.`,
    settings: { ...BASE, slow: true, rate: 8 },
  },
  {
    id: 'replay',
    title: 'Replay',
    text: 'One attempt in five throws. Only the word that failed is tried again, so no word is lost and none counts twice. Pause to see the counts come out exact.',
    settings: { ...BASE, failures: 0.2 },
  },
  {
    id: 'at-least-once',
    title: 'At least once',
    text: "Storm's way: a failure replays the whole line from the spout. Nothing is lost, but the words that had succeeded are counted again.",
    settings: { ...BASE, failures: 0.1, from: 'root', rate: 2 },
  },
];
