// What windows and joins should give, worked out from the whole input at once.
import type { Event } from './support.ts';

export interface Window {
  key: string;
  start: number;
  end: number;
  value: number[];
}

const keysOf = (events: Event[]) => [...new Set(events.map((event) => event.key))];
const idsOf = (events: Event[]) => events.map((event) => event.id).sort((a, b) => a - b);

export function startsAround(time: number, size: number, slide: number, offset: number) {
  const starts = [];
  for (let start = Math.floor(time) - size; start <= time; start++) {
    if ((start - offset) % slide === 0 && time < start + size) starts.push(start + 0);
  }
  return starts;
}

export function gridWindows(events: Event[], size: number, slide: number, offset: number) {
  return keysOf(events).flatMap((key): Window[] => {
    const own = events.filter((event) => event.key === key);
    const starts = new Set(own.flatMap(({ time }) => startsAround(time, size, slide, offset)));
    return [...starts].map((start) => {
      const inside = own.filter(({ time }) => time >= start && time < start + size);
      return { key, start, end: start + size, value: idsOf(inside) };
    });
  });
}

export function sessions(events: Event[], gap: number) {
  return keysOf(events).flatMap((key): Window[] => {
    const own = events.filter((event) => event.key === key).sort((a, b) => a.time - b.time);
    const bursts: Event[][] = [];
    own.forEach((event, i) => {
      if (i === 0 || event.time - own[i - 1]!.time >= gap) bursts.push([]);
      bursts.at(-1)!.push(event);
    });
    return bursts.map((burst) => ({
      key,
      start: burst[0]!.time,
      end: burst.at(-1)!.time + gap,
      value: idsOf(burst),
    }));
  });
}

export function countWindows(events: Event[], size: number, slide: number) {
  return keysOf(events).flatMap((key) => {
    const ids = events.filter((event) => event.key === key).map((event) => event.id);
    return Array.from({ length: Math.ceil(ids.length / slide) }, (_, i) => {
      const end = (i + 1) * slide;
      const value = ids.slice(Math.max(0, end - size), end);
      return { key, count: value.length, value };
    });
  });
}

export function pairs(
  lefts: Event[],
  rights: Event[],
  before: number,
  after: number,
  outer: boolean,
) {
  return lefts.flatMap((left): unknown[] => {
    const partners = rights.filter(
      ({ key, time }) =>
        key === left.key && time >= left.time - before && time <= left.time + after,
    );
    if (partners.length === 0 && outer) return [[left.id, undefined]];
    return partners.map((right) => [left.id, right.id]);
  });
}

/** How far each event is behind the newest before it, at most. */
export function disorderOf(events: Event[]) {
  let newest = -Infinity;
  return Math.max(0, ...events.map(({ time }) => (newest = Math.max(newest, time)) - time));
}
