/** The child process of a `shellBolt` or `shellSpout`. */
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

const LISTENERS: unique symbol = Symbol.for('rxstorm.shellCommands');

/** Each is told of every call of `shellBolt` or `shellSpout`, in any copy of the library. */
export function shellListeners(): Set<(component: ShellComponent) => void> {
  const shared = globalThis as { [LISTENERS]?: Set<(component: ShellComponent) => void> };
  return (shared[LISTENERS] ??= new Set());
}

/** This is how a submission learns which scripts to upload. */
export function announceShell(component: ShellComponent): void {
  for (const listener of shellListeners()) listener(component);
}
