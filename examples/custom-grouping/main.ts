// Checks a custom grouping as a property, then runs it in a topology whose bolt is slow and fails.
// Run it with: npx tsx examples/custom-grouping/main.ts
import { execute, Topology } from 'rxstorm';
import { checkGrouping, simulate, skewedKeys } from 'rxstorm/testing';
import { byTenant, type Job } from './tenant-grouping.ts';

const jobsOf = (tenants: string[]): Job[] => tenants.map((tenant, id) => ({ tenant, id }));

// One tenant sends half of the jobs, yet no task may get more than twice an even share.
const promises = {
  values: skewedKeys({ hot: 0.5, skew: 0, minLength: 200, maxLength: 400 }).map(jobsOf),
  key: (job: Job): string => job.tenant,
  tasks: 8,
  tasksPerKey: 3,
  balance: 2,
  seed: 1,
};

checkGrouping(byTenant(3), promises);
console.log('3 tasks for each tenant: every guarantee holds.');

try {
  checkGrouping(byTenant(1), promises);
} catch (error) {
  console.log(`1 task for each tenant: ${(error as Error).message}`);
}

const topology = new Topology('jobs');
const jobs = topology.input<Job>('jobs');
const work = topology.bolt(
  'work',
  jobs.customGrouping(byTenant(3)),
  execute((job, { taskIndex }) => [{ ...job, taskIndex }]),
  { executors: 8 },
);

const tenants = Array.from({ length: 600 }, (_, index) => (index % 2 ? 'noisy' : `t${index % 50}`));
const run = await simulate(topology, {
  inputs: { jobs: jobsOf(tenants) },
  faults: { work: { delay: [500, 1500], fail: 0.1 } },
});
const done = run.output(work);
const noisy = new Set(done.filter((job) => job.tenant === 'noisy').map((job) => job.taskIndex));
console.log(
  `${done.length} jobs took ${Math.round(run.elapsed / 1000)} s of virtual time. The noisy tenant used ${noisy.size} of 8 tasks.`,
);
