export const SHELL: unique symbol = Symbol.for('rxstorm.shell');

/** What Apache Storm needs to run a `shellBolt` or `shellSpout` itself. */
export interface ShellComponent {
  readonly command: string;
  readonly args: readonly string[];
  /** The fields of the default stream. */
  readonly outputFields: readonly string[];
  /** The fields of each further stream. */
  readonly streams: Readonly<Record<string, readonly string[]>>;
  /** The fields that a bolt takes from each input value, if it names them. */
  readonly inputFields?: readonly string[];
  /** Added to the handshake's conf. */
  readonly conf: Readonly<Record<string, unknown>>;
  readonly cwd?: string;
  readonly env?: Readonly<Record<string, string | undefined>>;
}

/** Describes a bolt that `shellBolt` returned, or a source that `shellSpout` did. */
export function shellComponentOf(boltOrSource: unknown): ShellComponent | undefined {
  return (boltOrSource as { [SHELL]?: ShellComponent } | null | undefined)?.[SHELL];
}

const LISTENERS: unique symbol = Symbol.for('rxstorm.shellCommands');

/** Each is told of every call of `shellBolt` or `shellSpout`, in any copy of the library. */
export function shellListeners(): Set<(component: ShellComponent) => void> {
  const shared = globalThis as { [LISTENERS]?: Set<(component: ShellComponent) => void> };
  return (shared[LISTENERS] ??= new Set());
}

export function markAsShell<T extends object>(boltOrSource: T, component: ShellComponent): T {
  for (const listener of shellListeners()) listener(component);
  return Object.assign(boltOrSource, { [SHELL]: component });
}
