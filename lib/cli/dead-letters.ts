import { AppendFile } from '../connectors/files/append-file.ts';
import { toJson } from '../connectors/files/json.ts';
import { messageOf, show } from '../errors/show.ts';
import { StormError } from '../errors/storm-error.ts';
import type { DeadLetter } from '../tuple/policy.ts';

/** Opens the file now, so that a bad path is found before the first failure. */
export function deadLetterFile(path: string): (letter: DeadLetter) => Promise<void> {
  let file: AppendFile;
  try {
    file = new AppendFile(path);
  } catch (cause) {
    const message = `--dead-letters ${path} cannot be written: ${messageOf(cause)}`;
    throw new StormError('WRITE_FAILED', message, { value: path, cause });
  }
  return ({ value, values, input, bolt, attempts, error }) => {
    const { name, code, stack, path: source, line } = Object(error) as Record<string, unknown>;
    const message = typeof error === 'string' ? error : messageOf(error);
    const where = code === 'MALFORMED_LINE' ? { path: source, line } : { stack };
    const fields = {
      time: new Date(),
      bolt,
      attempts,
      value,
      ...(values.length > 1 && { values }),
      input,
      error: { name, code, message, ...where },
    };
    const parts = Object.entries(fields).map(([key, field]) => `"${key}":${jsonOrPreview(field)}`);
    file.write(`{${parts.join(',')}}\n`);
    return file.flush();
  };
}

/** A tuple may have failed because JSON cannot hold it. */
function jsonOrPreview(value: unknown): string {
  try {
    return toJson(value);
  } catch {
    return JSON.stringify(show(value));
  }
}
