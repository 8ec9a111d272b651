import type { Arbitrary } from 'fast-check';
import { BOOLEAN, check, checkOptions, COUNT, LIMIT, oneOf, type Rule } from '../errors/check.ts';
import { messageOf } from '../errors/show.ts';
import { StormError } from '../errors/storm-error.ts';
import { custom, type Strategy } from '../grouping/strategies.ts';
import { KEY_SELECTOR, keyFunction, type KeySelector } from '../key/selector.ts';
import { fastCheck } from './fast-check.ts';
import { checkTrial, type Promises } from './grouping-trial.ts';
import { SEED } from './random.ts';

export interface GroupingGuarantees<T> {
  /** Lists of values to route, such as `skewedKeys().map(…)`. */
  readonly values: Arbitrary<readonly T[]>;
  /** How many tasks get each value: exactly one (the default), all, or any number. */
  readonly delivery?: 'one' | 'all' | 'any';
  /** The key that `tasksPerKey` speaks of. Default: the grouping's own. */
  readonly key?: KeySelector<T>;
  /** How many tasks may see one key, whichever sender routes it. Default 1 if there is a key. */
  readonly tasksPerKey?: number;
  /** While no task is busy, none gets more than this many times an even share, rounded up. */
  readonly balance?: number;
  /** A value stays on the sender's worker if that has a task. */
  readonly local?: boolean;
  /** No value goes to a backed-up task while another task is idle. */
  readonly avoidsBusy?: boolean;
  /** The task count, or a range of them. Default [1, 16]. */
  readonly tasks?: number | readonly [least: number, most: number];
  /** How many lists to try. Default 100. */
  readonly runs?: number;
  /** Repeats the lists of an earlier check. Default: new ones each time. */
  readonly seed?: number;
}

const NAME = 'checkGrouping';
const VALUES: Rule = [
  'a fast-check arbitrary that gives arrays',
  (values) => typeof Object(values).generate === 'function',
];
const TASKS: Rule = [
  'a positive integer, or [least, most]',
  (n) => COUNT[1](n) || (Array.isArray(n) && n.length === 2 && n.every(COUNT[1]) && n[0] <= n[1]),
];

/**
 * Routes generated values from several senders, with different task counts, loads and placements.
 * It throws, with the smallest case that it found, if the grouping breaks a guarantee.
 *
 * @example
 * checkGrouping(byTenant, { values: skewedKeys(), tasksPerKey: 2, balance: 3 });
 */
export function checkGrouping<T>(strategy: Strategy<T>, guarantees: GroupingGuarantees<T>): void {
  checkOptions(NAME, guarantees, {
    values: VALUES,
    delivery: oneOf('one', 'all', 'any'),
    key: KEY_SELECTOR,
    tasksPerKey: LIMIT,
    balance: ['a number of 1 or more', (n) => typeof n === 'number' && n >= 1],
    local: BOOLEAN,
    avoidsBusy: BOOLEAN,
    tasks: TASKS,
    runs: COUNT,
    seed: SEED,
  });
  const { values, delivery = 'one', tasks = [1, 16], runs = 100, seed } = guarantees;
  check(NAME, 'values', values, VALUES);
  const grouping = custom(strategy);
  const key = guarantees.key === undefined ? grouping.key : keyFunction(NAME, guarantees.key);
  if (!key && guarantees.tasksPerKey !== undefined) {
    const message = 'tasksPerKey needs a key. Give the key option, or give the grouping one.';
    throw new StormError('INVALID_ARGUMENT', message, { component: NAME });
  }
  const { tasksPerKey = delivery === 'all' ? Infinity : 1 } = guarantees;
  const promises: Promises<T> = { ...guarantees, delivery, key, tasksPerKey };
  const [min, max] = typeof tasks === 'number' ? [tasks, tasks] : tasks;
  const fc = fastCheck(NAME);
  const trials = fc.record({ values, tasks: fc.integer({ min, max }), seed: fc.nat(1000) });
  const property = fc.property(trials, (trial) => {
    check(NAME, 'what values gives', trial.values, ['an array', Array.isArray]);
    checkTrial(grouping, promises, trial);
  });
  const result = fc.check(property, { numRuns: runs, ...(seed !== undefined && { seed }) });
  if (!result.failed) return;
  const { errorInstance: cause } = result;
  if (Object(cause).component === NAME) throw cause;
  const [trial] = result.counterexample!;
  const message = `with ${trial.tasks} ${trial.tasks === 1 ? 'task' : 'tasks'}, ${messageOf(cause)} Repeat this with { seed: ${result.seed} }.`;
  throw new StormError('GROUPING_BROKEN', message, {
    component: grouping.name ?? 'custom',
    value: { tasks: trial.tasks, values: trial.values },
    cause,
  });
}
