import { messageOf, show } from '../errors/show.ts';
import type { Grouping, Targets } from '../grouping/grouping.ts';
import { keyReader } from '../grouping/router.ts';
import { keyId, NO_KEY, toKey } from '../key/key.ts';
import { randomFrom } from './random.ts';

export interface Promises<T> {
  readonly delivery: 'one' | 'all' | 'any';
  readonly key: ((value: T) => unknown) | undefined;
  readonly tasksPerKey: number;
  readonly balance?: number;
  readonly local?: boolean;
  readonly avoidsBusy?: boolean;
}

export interface Trial<T> {
  readonly values: readonly T[];
  readonly tasks: number;
  readonly seed: number;
}

type Sent<T> = readonly (readonly [value: T, tasks: readonly number[]])[];

/** Routes one list from four senders that each see the tasks differently. Throws at a broken promise. */
export function checkTrial<T>(grouping: Grouping<T>, promises: Promises<T>, trial: Trial<T>): void {
  const { values, tasks: count } = trial;
  const random = randomFrom(trial.seed);
  const loads = Array.from({ length: count }, () => (random() < 0.5 ? 0 : 1 + random() * 100) | 0);
  const local = loads.map(() => random() < 0.4);
  const calm: Targets = { count, load: () => 0, isLocal: () => true };
  const from = (targets: Partial<Targets>, list = values): Sent<T> =>
    send(grouping, { ...calm, ...targets }, list, promises.delivery);

  const unhurried = from({});
  const underLoad = from({ load: (task) => loads[task]! });
  const placed = from({ isLocal: (task) => local[task]! });
  const remote = from({ isLocal: () => false }, values.toReversed());

  checkKeys([...unhurried, ...underLoad, ...placed, ...remote], promises);
  if (promises.balance) checkBalance(unhurried, count, promises.balance);
  if (promises.local && local.includes(true)) {
    checkEach(placed, (task) => local[task]!, "on another worker, though the sender's has a task");
  }
  if (promises.avoidsBusy && loads.includes(0)) {
    checkEach(underLoad, (task) => loads[task] === 0, 'backed up, though another is idle');
  }
}

function send<T>(
  grouping: Grouping<T>,
  targets: Targets,
  values: readonly T[],
  delivery: Promises<T>['delivery'],
): Sent<T> {
  const { count } = targets;
  const choose = attempt('prepare', () => grouping.prepare(targets));
  const keyOf = keyReader(grouping) ?? (() => NO_KEY);
  const wanted = { one: 1, all: count, any: undefined }[delivery];
  return values.map((value) => {
    const choice = attempt(value, () => choose(value, keyOf(value)));
    const tasks = Array.isArray(choice) ? [...(choice as number[])] : [choice as number];
    const broken = (why: string): Error =>
      new Error(`it chose ${show(choice)} for ${show(value)}, ${why}.`);
    if (!tasks.every((task) => Number.isInteger(task) && task >= 0 && task < count)) {
      throw broken(`but a task is an integer from 0 to ${count - 1}`);
    }
    if (new Set(tasks).size < tasks.length) throw broken('so that one task gets it twice');
    if (tasks.length !== (wanted ?? tasks.length)) throw broken(`but delivery is "${delivery}"`);
    return [value, tasks];
  });
}

function attempt<R>(subject: unknown, call: () => R): R {
  try {
    return call();
  } catch (cause) {
    throw new Error(`it threw on ${show(subject)}: ${messageOf(cause)}.`, { cause });
  }
}

function checkKeys<T>(sent: Sent<T>, { key, tasksPerKey }: Promises<T>): void {
  if (!key) return;
  const seenBy = new Map<string, Set<number>>();
  for (const [value, tasks] of sent) {
    const id = keyId(toKey(key(value)));
    const seen = new Set([...(seenBy.get(id) ?? []), ...tasks]);
    seenBy.set(id, seen);
    if (seen.size <= tasksPerKey) continue;
    throw new Error(
      `the key ${show(key(value))} went to tasks ${[...seen].join(', ')}, but tasksPerKey is ${tasksPerKey}. All senders must agree, whatever the load, the placement and the order.`,
    );
  }
}

function checkBalance(sent: Sent<unknown>, count: number, balance: number): void {
  const deliveries = sent.flatMap(([, tasks]) => tasks);
  const shares = Array.from({ length: count }, () => 0);
  for (const task of deliveries) shares[task]!++;
  const allowed = Math.ceil((balance * deliveries.length) / count);
  const task = shares.findIndex((share) => share > allowed);
  if (task < 0) return;
  throw new Error(
    `task ${task} got ${shares[task]} of ${deliveries.length} values, but a balance of ${balance} allows ${allowed}.`,
  );
}

function checkEach(sent: Sent<unknown>, fits: (task: number) => boolean, what: string): void {
  for (const [value, tasks] of sent) {
    const task = tasks.find((each) => !fits(each));
    if (task !== undefined)
      throw new Error(`${show(value)} went to task ${task}, which is ${what}.`);
  }
}
