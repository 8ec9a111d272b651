import { isPlainObject, show } from './show.ts';
import { StormError } from './storm-error.ts';

/** What an argument must be, in words and as a test. */
export type Rule = readonly [expected: string, test: (value: unknown) => boolean];
export type Rules<O> = { readonly [Name in keyof O]-?: Rule };

export const COUNT: Rule = ['a positive integer', (n) => Number.isInteger(n) && Number(n) > 0];
export const LIMIT: Rule = ['a positive integer or Infinity', (n) => n === Infinity || COUNT[1](n)];
export const DELAY: Rule = ['0 or more milliseconds', (n) => Number.isFinite(n) && Number(n) >= 0];
export const DURATION: Rule = [
  'a positive number of milliseconds, or Infinity for no limit',
  (n) => typeof n === 'number' && n > 0,
];
export const FUNCTION: Rule = ['a function', (value) => typeof value === 'function'];
export const BOOLEAN: Rule = ['true or false', (value) => typeof value === 'boolean'];
export const TEXT: Rule = ['a non-empty string', (text) => typeof text === 'string' && text !== ''];
export const OBJECT: Rule = ['an object', isPlainObject];
export const ANYTHING: Rule = ['anything', () => true];

export function oneOf(...choices: readonly unknown[]): Rule {
  return [choices.map((choice) => show(choice)).join(' or '), (value) => choices.includes(value)];
}

export function check(component: string, name: string, value: unknown, rule: Rule): void {
  if (rule[1](value)) return;
  throw new StormError('INVALID_ARGUMENT', `${name} must be ${rule[0]}, not ${show(value)}.`, {
    component,
    value,
  });
}

/** Refuses unknown options and bad values. An option that is `undefined` counts as left out. */
export function checkOptions<O extends object>(
  component: string,
  options: O,
  rules: Rules<NoInfer<O>>,
): void {
  check(component, 'the options', options, OBJECT);
  for (const [name, value] of Object.entries(options)) {
    if (!Object.hasOwn(rules, name)) {
      throw new StormError(
        'UNKNOWN_OPTION',
        `there is no option "${name}". The options are ${Object.keys(rules).join(', ')}.`,
        { component, value: name },
      );
    }
    if (value !== undefined) check(component, name, value, rules[name as keyof O]);
  }
}
