// What the bundle, run on the client, says of its topology; and what each task is told in return.

/** In the environment: describe the topology over the IPC channel, instead of serving a task. */
export const DESCRIBE = 'RXSTORM_DESCRIBE';
/** The key of `TaskSettings` in the topology's conf. */
export const SETTINGS = 'rxstorm.settings';
/** The key of the Redis URL. Storm masks keys that end in "password" in its logs. */
export const REDIS = 'rxstorm.redis.password';

export interface ShellCommand {
  readonly command: string;
  readonly args: readonly string[];
  readonly cwd: string;
}

export interface ComponentManifest {
  readonly id: string;
  readonly executors: number;
  readonly tasks: number;
  /** The component behind each input. Empty for a spout. */
  readonly inputs: readonly string[];
  /** It keeps state, so a replayed value must come to the same task. */
  readonly keeps: boolean;
  /** Some of that state goes to Redis. */
  readonly stores: boolean;
  readonly eventTime: boolean;
}

export interface Manifest {
  readonly name: string;
  readonly workers: number;
  /** The milliseconds that a tree may take, with all its retries, before Storm replays it. */
  readonly timeout: number;
  /** Each after its inputs. */
  readonly components: readonly ComponentManifest[];
  readonly shells: readonly ShellCommand[];
}

export interface DescribeRequest {
  readonly params: unknown;
  readonly hasRedis: boolean;
}

export type Description =
  | { readonly manifest: Manifest }
  | { readonly code: string; readonly message: string };

export interface TaskSettings {
  readonly params: unknown;
  readonly components: readonly ComponentManifest[];
}

/**
 * The components whose pulses or news `id` hears: those that feed it, directly or not, and itself if
 * it goes by event time, since one of its windows may feed another.
 */
export function informersOf(
  components: readonly ComponentManifest[],
  id: string,
): ComponentManifest[] {
  const feeders = new Set([id]);
  for (const component of components.toReversed()) {
    if (feeders.has(component.id)) for (const input of component.inputs) feeders.add(input);
  }
  return components.filter((each) => (each.id === id ? each.eventTime : feeders.has(each.id)));
}
