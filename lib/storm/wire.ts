// The Storm streams between rxstorm's tasks.

/** From each spout to every task behind it. */
export const PULSE_STREAM = 'pulses';
/** From each bolt to every task behind it. */
export const NEWS_STREAM = 'news';

/** Each input of each bolt has its own stream, because the sender does the routing. */
export function streamOf(bolt: string, input: number): string {
  return `to-${bolt}-${input}`;
}

export function isDataStream(stream: string): boolean {
  return stream.startsWith('to-');
}

export function inputOf(stream: string): number {
  return Number(stream.slice(stream.lastIndexOf('-') + 1));
}

/**
 * The value of the `route` field that takes a tuple to a task. A direct emit from a child kills
 * Storm's worker, but a fields grouping on one small integer n picks task (31 + n) mod count.
 */
export function routeTo(taskIndex: number, taskCount: number): number {
  return taskIndex + 31 * (taskCount - 1);
}

/** A batch's route, its label, and its values as text. */
export const BATCH_FIELDS = ['route', 'sender', 'origin', 'sending', 'floor', 'stalled', 'batch'];
