import { createHash } from 'node:crypto';
import { inspect } from 'node:util';
import { createBench } from './bench.mjs';

/** Equal for equal results, whatever the order of a Map's, a Set's or an object's entries. */
function digest(result) {
  const whole = { depth: null, maxArrayLength: null, maxStringLength: null, sorted: true };
  return createHash('sha256').update(inspect(result, whole)).digest('hex');
}

const { settings, race, program, measure } = JSON.parse(process.argv[2]);
const { default: suite } = await import(settings.url);
const bench = createBench(settings);

let report;
if (measure) {
  report = await suite.measures[measure](bench);
} else {
  const { count, ms, result } = await suite.races[race].programs[program](bench);
  if (result === undefined) throw new Error('the program gave no result to compare');
  const preview = inspect(result, { maxArrayLength: 4, breakLength: Infinity }).slice(0, 200);
  report = { count, ms, digest: digest(result), preview };
}
process.send(report, () => process.exit(0));
