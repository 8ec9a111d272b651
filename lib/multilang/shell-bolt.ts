import { checkOptions } from '../errors/check.ts';
import type { Bolt } from '../tuple/bolt.ts';
import { nameIn } from '../tuple/scope.ts';
import type { Sink } from '../tuple/sink.ts';
import { stageOperator } from '../tuple/stage.ts';
import { BoltHost, SHELL_BOLT_RULES, type ShellBoltOptions } from './host/bolt-host.ts';
import { defaultName, toComponent, type ShellOutput, type StreamFields } from './host/options.ts';
import { announceShell } from './shell-component.ts';

/**
 * A bolt in any language: each task runs `command` as a child process and speaks Storm's multilang
 * protocol to it. Its outputs are objects keyed by `outputFields`; give their type to have one.
 *
 * @example
 * shellBolt<{ word: string }>('Rscript', ['split.R'], { outputFields: ['word'] })
 */
export function shellBolt<
  const Field extends string = never,
  const Streams extends StreamFields = {},
  In = unknown,
>(
  command: string,
  args?: readonly string[],
  options?: ShellBoltOptions<Field, Streams>,
): Bolt<In, ShellOutput<Field, Streams>>;
export function shellBolt<Out extends object, In = unknown>(
  command: string,
  args: readonly string[],
  options: ShellBoltOptions,
): Bolt<In, Out>;
export function shellBolt(
  command: string,
  args: readonly string[] = [],
  options: ShellBoltOptions = {},
): Bolt<unknown, unknown> {
  checkOptions('shellBolt', options, SHELL_BOLT_RULES);
  const component = toComponent('shellBolt', command, args, options);
  const name = options.name ?? defaultName('shellBolt', component);
  announceShell(component);
  return stageOperator(name, (out: Sink<unknown>, scope) => {
    const posting = { component, options, name: nameIn(scope, name), task: scope.task.context };
    return new BoltHost(scope, posting, options, out);
  });
}
