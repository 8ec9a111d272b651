import { check, FUNCTION, type Rule } from '../errors/check.ts';
import { hashKey, mix } from '../key/hash.ts';
import { keyFunction, type KeySelector } from '../key/selector.ts';
import { FIRST_TASK, type Choice, type Grouping, type Targets } from './grouping.ts';

/** How many backed-up tasks a shuffle compares, so that its cost does not grow with the count. */
const PROBES = 16;

const indexes = (count: number): number[] => Array.from({ length: count }, (_, index) => index);

/** Takes `among` in turn, and passes over those that are backed up. */
function inTurn(among: readonly number[], targets: Targets): () => number {
  const { length } = among;
  if (targets.count === 1) return FIRST_TASK;
  const probes = Math.min(length, PROBES);
  let turn = 0;
  return () => {
    let best = turn;
    let least = targets.load(among[best]!);
    for (let probe = 1; least > 0 && probe < probes; probe++) {
      const candidate = (turn + probe) % length;
      const load = targets.load(among[candidate]!);
      if (load < least) [best, least] = [candidate, load];
    }
    turn = best + 1 === length ? 0 : best + 1;
    return among[best]!;
  };
}

export function shuffle(name = 'shuffle'): Grouping<unknown> {
  return { name, anyTask: true, prepare: (targets) => inTurn(indexes(targets.count), targets) };
}

export function localOrShuffle(): Grouping<unknown> {
  return {
    name: 'localOrShuffle',
    anyTask: true,
    prepare(targets) {
      const every = indexes(targets.count);
      const local = every.filter((index) => targets.isLocal(index));
      return inTurn(local.length > 0 ? local : every, targets);
    },
  };
}

export function fields<T>(key: KeySelector<T>): Grouping<T> {
  return {
    name: 'fields',
    key: keyFunction('fieldsGrouping', key),
    prepare: ({ count }) => (count === 1 ? () => 0 : (_, routed) => hashKey(routed) % count),
  };
}

/** The other of a partial key's two tasks, of which `hash % count` is the first. */
export function secondTask(hash: number, count: number): number {
  return (hash + 1 + (mix(hash) % (count - 1))) % count;
}

export function partialKey<T>(key: KeySelector<T>): Grouping<T> {
  return {
    name: 'partialKey',
    key: keyFunction('partialKeyGrouping', key),
    prepare({ count }) {
      if (count === 1) return () => 0;
      const sent = new Float64Array(count);
      return (_, routed) => {
        const hash = hashKey(routed);
        const first = hash % count;
        const second = secondTask(hash, count);
        const chosen = sent[second]! < sent[first]! ? second : first;
        sent[chosen]!++;
        return chosen;
      };
    },
  };
}

export function all(): Grouping<unknown> {
  return {
    name: 'all',
    prepare({ count }) {
      const every = indexes(count);
      return () => every;
    },
  };
}

export function global(): Grouping<unknown> {
  return { name: 'global', prepare: () => FIRST_TASK };
}

export function direct<T>(choose: (value: T, taskCount: number) => number): Grouping<T> {
  check('directGrouping', 'choose', choose, FUNCTION);
  return { name: 'direct', prepare: (targets) => (value) => choose(value, targets.count) };
}

/** A `Grouping`, or just its choice as a function. */
export type Strategy<T> = Grouping<T> | ((value: T, targets: Targets) => Choice);

const STRATEGY: Rule = [
  'a function, or an object with a prepare method',
  (strategy) =>
    typeof strategy === 'function' ||
    typeof (strategy as Partial<Grouping<unknown>> | undefined)?.prepare === 'function',
];

export function custom<T>(strategy: Strategy<T>): Grouping<T> {
  check('customGrouping', 'the strategy', strategy, STRATEGY);
  if (typeof strategy !== 'function') return strategy;
  return { name: 'custom', prepare: (targets) => (value) => strategy(value, targets) };
}
