import fc from 'fast-check';
import { hash } from './logic.js';

const { LAW_RUNS = '1', LAW_SEED = '2027' } = process.env;

/** How long a test may take, and how long it may go on shrinking a failure. */
export const PATIENCE = 120_000 * Math.max(1, Number(LAW_RUNS));
const SHRINKING = 4000;

/** Checks a property on `runs` cases. LAW_RUNS multiplies that, and LAW_SEED picks other cases. */
export async function forAll(runs, arbitraries, holds, name = '') {
  let deadline = Infinity;
  const property = fc.asyncProperty(fc.record(arbitraries), async (drawn) => {
    if (Date.now() > deadline) return;
    try {
      await holds(drawn);
    } catch (error) {
      deadline = Math.min(deadline, Date.now() + SHRINKING);
      throw error;
    }
  });
  const result = await fc.check(property, {
    numRuns: Math.ceil(runs * Number(LAW_RUNS)),
    // Properties that draw alike must not all get the same cases.
    seed: hash(`${LAW_SEED} ${name}`),
    // Bias would spend the few runs that real threads get on the smallest graphs.
    unbiased: true,
  });
  if (!result.failed) return;
  const [{ scenario, ...rest }] = result.counterexample;
  const lines = [
    `${result.errorInstance.message} (LAW_SEED=${LAW_SEED}, case ${result.numRuns})`,
    ...outline(scenario, rest),
  ];
  throw new Error(lines.join('\n  '), { cause: result.errorInstance });
}

const brief = (object) =>
  Object.entries(object)
    .filter(([, value]) => value !== false)
    .map(([name, value]) => (value === true ? name : `${name}=${fc.stringify(value)}`))
    .join(' ')
    .replaceAll('"', '');

function outline({ spouts = [], bolts = [], ...settings } = {}, rest) {
  return [
    brief({ ...settings, ...rest }),
    ...spouts.map(brief),
    ...bolts.flatMap(({ stages, ...bolt }) => [brief(bolt), ...stages.map((s) => `  ${brief(s)}`)]),
  ];
}
