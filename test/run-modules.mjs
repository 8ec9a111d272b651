// Runs the given modules in one process, each once the one before has left nothing to wait for.
// A NUL comes before each one's output.
import { once } from 'node:events';
import { pathToFileURL } from 'node:url';

for (const file of process.argv.splice(2)) {
  process.stdout.write('\0');
  await import(pathToFileURL(file).href);
  // Node tells of an empty event loop only if something has kept it alive since the last time.
  setImmediate(() => {});
  await once(process, 'beforeExit');
  await new Promise((resolve) => setImmediate(resolve));
}
