/** What a bolt receives from `topology.ticks()`. Tell it from other input with `isTick`. */
export interface Tick {
  readonly __tick: true;
  /** When it was sent, in milliseconds since the epoch. */
  readonly time: number;
  /** The milliseconds between ticks. */
  readonly interval: number;
}

export function isTick(value: unknown): value is Tick {
  return typeof value === 'object' && value !== null && '__tick' in value;
}
