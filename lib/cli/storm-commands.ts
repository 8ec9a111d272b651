import { InvalidArgumentError, Option, type Command } from 'commander';
import type { NimbusOptions } from '../storm/index.ts';
import { count, pairs } from './flags.ts';

// Loaded on use, so that the other commands start without esbuild and Thrift.
const library = (): Promise<typeof import('../storm/index.ts')> => import('../storm/index.ts');
const output = (): Promise<typeof import('./storm-output.ts')> => import('./storm-output.ts');

interface SubmitFlags extends NimbusOptions {
  readonly name?: string;
  readonly workers?: number;
  readonly redis?: string;
  readonly node?: string;
  readonly param?: Record<string, string>;
  readonly conf?: Record<string, unknown>;
  readonly include?: string[];
  readonly external?: string[];
  readonly wait: number;
}

function seconds(text: string): number {
  if (/^\d+(\.\d+)?$/.test(text)) return Math.round(Number(text) * 1000);
  throw new InvalidArgumentError('Give a number of seconds.');
}

function jsonOrText(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

const collect = (item: string, earlier: string[] = []): string[] => [...earlier, item];

const print = (text: string): void => void process.stdout.write(`${text}\n`);

/** Adds `submit` and the commands that manage topologies on an Apache Storm cluster. */
export function addStormCommands(program: Command): void {
  const command = (usage: string, description: string): Command =>
    program
      .command(usage)
      .description(description)
      .addOption(
        new Option('--nimbus <hosts>', 'HOST[:PORT] of Nimbus, or several with commas')
          .env('RXSTORM_NIMBUS')
          .makeOptionMandatory(),
      )
      .option('--timeout <seconds>', 'for each call to Nimbus (default: 30)', seconds);
  const drain = (): Option =>
    new Option('--drain <seconds>', 'time for open tuples to finish (default: 30)').argParser(
      seconds,
    );

  command('submit <file>', 'run a topology on an Apache Storm cluster')
    .option('--name <name>', "its name on the cluster (default: the topology's)")
    .option('--workers <count>', "Storm workers (default: the topology's)", count)
    .addOption(new Option('--redis <url>', 'where state is kept').env('RXSTORM_REDIS'))
    .option('--param <name=value>', "for the file's default function; repeatable", pairs(String))
    .option('--conf <name=value>', 'a Storm setting, JSON or text; repeatable', pairs(jsonOrText))
    .option('--include <path>', 'a file or folder to upload too; repeatable', collect)
    .option('--external <package>', 'a package to leave out of the bundle; repeatable', collect)
    .option('--node <command>', 'Node on the supervisors (default: node)')
    .option('--wait <seconds>', 'for the components to run; 0 not to wait (default: 180)', seconds)
    .action(async (file: string, { param, ...flags }: SubmitFlags) => {
      const [{ submitTopology }, { progressOn, statusText }] = await Promise.all([
        library(),
        output(),
      ]);
      const onProgress = progressOn(process.stderr);
      print(statusText(await submitTopology(file, { ...flags, params: param, onProgress })));
    });

  command('list', 'list the topologies of a Storm cluster')
    .option('--json', 'print JSON')
    .action(async ({ json, ...flags }: NimbusOptions & { json?: true }) => {
      const topologies = await (await library()).listTopologies(flags);
      print(json ? JSON.stringify(topologies) : (await output()).listText(topologies));
    });

  command('status <name>', "show a submitted topology's executors and errors")
    .option('--json', 'print JSON')
    .action(async (name: string, { json, ...flags }: NimbusOptions & { json?: true }) => {
      const status = await (await library()).topologyStatus(name, flags);
      print(json ? JSON.stringify(status) : (await output()).statusText(status));
    });

  command('activate <name>', "resume a submitted topology's spouts").action(
    async (name: string, flags: NimbusOptions) => {
      await (await library()).activateTopology(name, flags);
      print(`Activated ${name}.`);
    },
  );

  command('deactivate <name>', "pause a submitted topology's spouts").action(
    async (name: string, flags: NimbusOptions) => {
      await (await library()).deactivateTopology(name, flags);
      print(`Deactivated ${name}.`);
    },
  );

  command('rebalance <name>', "change a submitted topology's workers or executors")
    .option('--workers <count>', 'the new number of workers', count)
    .option('--executors <component=count>', "a component's executors; repeatable", pairs(count))
    .addOption(drain())
    .action(async (name: string, flags: NimbusOptions) => {
      await (await library()).rebalanceTopology(name, flags);
      print(`Rebalancing ${name}.`);
    });

  command('kill <name>', 'stop a submitted topology and remove it')
    .addOption(drain())
    .action(async (name: string, flags: NimbusOptions) => {
      await (await library()).killTopology(name, flags);
      print(`Killed ${name}.`);
    });
}
