// What the bundle, run on the client, says of its topology; and what each task is told in return.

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
  /** It has one stage, so no retry or wait can change the order of one input's outputs. */
  readonly ordered: boolean;
  /** A bolt's results ride on the pulses of this lane. A spout sends all lanes up to this one. */
  readonly lane: number;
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

export type Description =
  | { readonly manifest: Manifest }
  | { readonly code: string; readonly message: string };

/** These travel in the jar, because Storm writes a topology's conf to its logs, passwords and all. */
export interface Settings {
  readonly params: unknown;
  readonly redis: string | undefined;
}

export interface TaskSettings extends Settings {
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
