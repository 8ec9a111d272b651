const WHOLE = new Intl.NumberFormat('en', { maximumFractionDigits: 0 });
const SHORT = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 });
const CLOCK = new Intl.DateTimeFormat('en', { timeStyle: 'medium', hourCycle: 'h23' });

export function clock(time: number): string {
  return CLOCK.format(time);
}

export function whole(value: number): string {
  return WHOLE.format(value);
}

/** Three digits at most: 0.4, 12, 12.3K. */
export function short(value: number): string {
  return SHORT.format(
    value < 10 ? Math.round(value * 100) / 100 : value < 1000 ? Math.round(value) : value,
  );
}

export function percent(share: number): string {
  return `${Math.round(share * 100)}%`;
}

export function latency(ms: number): string {
  if (ms === 0) return '0';
  if (ms < 0.9995) return `${short(ms * 1000)} µs`;
  return ms < 999.5 ? `${short(ms)} ms` : `${short(ms / 1000)} s`;
}

export function duration(ms: number): string {
  const seconds = Math.floor(Math.max(0, ms) / 1000);
  const [minutes, hours, days] = [60, 3600, 86_400].map((unit) => Math.floor(seconds / unit));
  if (days) return `${days} d ${hours! % 24} h`;
  if (hours) return `${hours} h ${minutes! % 60} min`;
  return minutes ? `${minutes} min ${seconds % 60} s` : `${seconds} s`;
}

export function plural(count: number, noun: string): string {
  return `${whole(count)} ${noun}${count === 1 ? '' : 's'}`;
}

export function sum(values: readonly number[]): number {
  return values.reduce((total, value) => total + value, 0);
}

export function most(values: readonly number[]): number {
  return values.reduce((found, value) => Math.max(found, value), 0);
}
