import { hashKey, type Grouping } from 'rxstorm';

export interface Job {
  readonly tenant: string;
  readonly id: number;
}

/**
 * Gives each tenant `width` neighbouring tasks, and sends each job to the least busy of them. A
 * tenant that floods the system then slows only its own few tasks.
 */
export function byTenant(width: number): Grouping<Job> {
  return {
    name: 'byTenant',
    prepare(targets) {
      const { count } = targets;
      const sent = Array.from({ length: count }, () => 0);
      return ({ tenant }) => {
        const first = hashKey(tenant);
        const own = Array.from({ length: width }, (_, offset) => (first + offset) % count);
        own.sort((a, b) => targets.load(a) - targets.load(b) || sent[a]! - sent[b]!);
        const task = own[0]!;
        sent[task]!++;
        return task;
      };
    },
  };
}
