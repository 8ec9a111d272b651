/** What a bolt receives from `topology.ticks()`. Tell it from other input with `isTick`. */
export interface Tick {
  readonly __tick: true;
  /** When it was sent, in milliseconds since the epoch. */
  readonly time: number;
  /** The milliseconds between ticks. */
  readonly interval: number;
}

export function isTick(value: unknown): value is Tick {
  const tick = value as Partial<Tick> | null;
  return typeof value === 'object' && tick?.__tick === true && typeof tick.interval === 'number';
}
