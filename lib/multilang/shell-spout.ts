import { checkOptions } from '../errors/check.ts';
import { SOURCE, type Source } from '../spout/source.ts';
import {
  defaultName,
  SHELL_RULES,
  toComponent,
  type ShellOptions,
  type ShellOutput,
  type StreamFields,
} from './host/options.ts';
import { SpoutHost } from './host/spout-host.ts';
import { announceShell } from './shell-component.ts';

/**
 * A source in any language: each task runs `command` as a child process and speaks Storm's multilang
 * protocol to it. The source ends when the child exits with status 0.
 *
 * @example
 * spout(shellSpout('python3', ['sentences.py'], { outputFields: ['sentence'] }))
 */
export function shellSpout<
  const Field extends string = never,
  const Streams extends StreamFields = {},
>(
  command: string,
  args: readonly string[],
  options: ShellOptions<Field, Streams>,
): Source<ShellOutput<Field, Streams>>;
export function shellSpout<Out extends object>(
  command: string,
  args: readonly string[],
  options: ShellOptions,
): Source<Out>;
export function shellSpout(
  command: string,
  args: readonly string[],
  options: ShellOptions,
): Source<unknown> {
  checkOptions('shellSpout', options, SHELL_RULES);
  const component = toComponent('shellSpout', command, args, options);
  const name = options.name ?? defaultName('shellSpout', component);
  announceShell(component);
  return {
    [SOURCE]: true,
    name,
    acknowledges: true,
    open(feed) {
      const { task } = feed;
      return new SpoutHost({ component, options, name: task.component || name, task }, feed);
    },
  };
}
