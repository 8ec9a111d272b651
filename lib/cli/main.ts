#!/usr/bin/env node
import { createRequire } from 'node:module';
import { Command, InvalidArgumentError, Option } from 'commander';
import { failureText } from './failure.ts';
import { count, pairs } from './flags.ts';
import type { PlanFlags } from './plan.ts';
import type { RunFlags } from './run.ts';
import { addStormCommands } from './storm-commands.ts';

function port(text: string): number {
  if (/^\d+$/.test(text) && Number(text) < 65_536) return Number(text);
  throw new InvalidArgumentError('Give a port from 0 to 65535, and put the file before --ui.');
}

const param = pairs(String);

const { version } = createRequire(import.meta.url)('rxstorm/package.json') as { version: string };
const program = new Command('rxstorm')
  .description('Run stream topologies on this machine or on an Apache Storm cluster.')
  .version(version);

/** A command on a topology file, which sees the arguments after `--` as its own. */
function fileCommand(name: string, description: string): Command {
  return program
    .command(name)
    .description(description)
    .usage('<file> [options] [-- args...]')
    .argument('<file>', 'a .ts, .mts, .js or .mjs file whose default export is a topology')
    .argument('[args...]', 'what the file finds in process.argv.slice(2)')
    .option('--workers <count>', "worker threads (default: the topology's)", count)
    .option('--param <name=value>', "for the file's default function; repeatable", param)
    .hook('preAction', ({ args }) => void process.argv.splice(1, Infinity, ...args));
}

fileCommand('run', 'run a topology, and print its outputs as JSON Lines')
  .option('--dead-letters <file>', 'append tuples that are out of retries to this file, and go on')
  .option('--state <folder>', 'keep checkpoints here, and resume from them')
  .option('--checkpoint-interval <ms>', 'time between checkpoints (default: 1000)', count)
  .option('--ui [port]', 'serve the dashboard (default: on a free port)', port)
  .option('--ui-host <host>', 'where it listens (default: 127.0.0.1); others need a token')
  .addOption(new Option('--ui-token <token>', 'what a visitor must give').env('RXSTORM_UI_TOKEN'))
  .option('--debug', 'log each emit, ack and fail, and freeze values')
  .option('--progress', 'show the live table even when the output is piped')
  .addOption(new Option('--quiet', 'show no table and no summary').conflicts('progress'))
  .action(async (file: string, args: string[], flags: RunFlags) => {
    await exit(await (await import('./run.ts')).run(file, args, flags));
  });

fileCommand('plan', 'show which worker runs which executors and tasks')
  .option('--json', 'print the placement as JSON')
  .addOption(new Option('--mermaid', 'print the graph as a Mermaid flowchart').conflicts('json'))
  .action(async (file: string, _: string[], flags: PlanFlags) => {
    await (await import('./plan.ts')).plan(file, flags);
    await exit(0);
  });

addStormCommands(program);

/** A topology's file may have left a timer or a connection open, so the exit is explicit. */
async function exit(code: number): Promise<never> {
  await new Promise((resolve) => process.stderr.write('', resolve));
  process.exit(code);
}

// Whoever closed the pipe wants no more; a writer that cares learns of it from its callback.
for (const stream of [process.stdout, process.stderr]) stream.on('error', () => undefined);

try {
  await program.parseAsync();
} catch (error) {
  process.stderr.write(failureText(error));
  await exit(1);
}
