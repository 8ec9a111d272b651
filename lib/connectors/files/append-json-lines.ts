import { BatchSink } from '../../bolt/batch.ts';
import { BOOLEAN, check, checkOptions, COUNT, DELAY } from '../../errors/check.ts';
import { messageOf } from '../../errors/show.ts';
import { StormError } from '../../errors/storm-error.ts';
import type { Bolt } from '../../tuple/bolt.ts';
import { nameIn } from '../../tuple/scope.ts';
import type { Sink } from '../../tuple/sink.ts';
import { stageOperator } from '../../tuple/stage.ts';
import { AppendFile } from './append-file.ts';
import { toJson } from './json.ts';
import { PATH, toPath, type Path } from './lines.ts';

export interface AppendOptions {
  /** The most values in one write. Default 10,000. */
  readonly size?: number;
  /** The longest that a value waits for others to share its write, in milliseconds. Default 20. */
  readonly time?: number;
  /** Acks only once the disk has the lines. Default true. Without it a power cut can lose some. */
  readonly sync?: boolean;
}

const NAME = 'appendJsonLines';

/**
 * A bolt that appends each value to a file as a line of JSON, and acks it after the write.
 *
 * @example
 * topology.bolt('save', totals.shuffleGrouping(), appendJsonLines('out/totals.jsonl'))
 */
export function appendJsonLines<T>(target: Path, options: AppendOptions = {}): Bolt<T, never> {
  check(NAME, 'the path', target, PATH);
  check(NAME, 'the path', target, [
    'a file (rxstorm run prints the outputs of the last bolts by itself)',
    () => target !== '-',
  ]);
  checkOptions(NAME, options, { size: COUNT, time: DELAY, sync: BOOLEAN });
  const path = toPath(target);
  const { size = 10_000, time = 20, sync = true } = options;
  return stageOperator(NAME, (out: Sink<never>, scope) => {
    // A full or failing disk is no fault of the values, so it must not make dead letters of them.
    const fail = (cause: unknown): Promise<never> => {
      const message = `${path} cannot be written: ${messageOf(cause)}`;
      const details = { component: nameIn(scope, NAME), value: path, cause };
      scope.fail(new StormError('WRITE_FAILED', message, details));
      return new Promise(() => undefined);
    };
    let file: AppendFile;
    try {
      file = new AppendFile(path);
      scope.lifetime.add(() => scope.flow.waitFor(file.close()));
    } catch (cause) {
      void fail(cause);
    }
    const write = (values: T[]): Promise<void> | undefined => {
      const text = `${values.map(toJson).join('\n')}\n`;
      try {
        file.write(text);
      } catch (cause) {
        return fail(cause);
      }
      return sync ? file.flush().catch(fail) : undefined;
    };
    return new BatchSink<T, never>(scope, NAME, { size, time }, write, out);
  });
}
