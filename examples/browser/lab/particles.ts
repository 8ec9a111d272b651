import type { Spot } from '../../../lib/dashboard/view/layout.ts';
import { colorAt } from '../../../lib/dashboard/view/palette.ts';
import { along, wire, type Geometry } from './geometry.ts';
import { FLIGHT, type Event } from './simulation.ts';

const STEPS = 12;

/** Draws one event. The browser moves it, with no script for each frame, and then it is removed. */
export function launch(
  layer: HTMLElement,
  event: Event,
  geometry: Geometry,
  followed: string,
): void {
  const element = layer.appendChild(document.createElement('span'));
  const move = (path: (t: number) => Spot, duration: number, delay = 0): void => {
    const frames = Array.from({ length: STEPS + 1 }, (_, step) => {
      const { x, y } = path(step / STEPS);
      return {
        transform: `translate(${x}px, ${y}px) translate(-50%, -50%)`,
        opacity: step % STEPS ? 1 : 0,
      };
    });
    element.animate(frames, { duration, delay }).onfinish = () => element.remove();
  };
  if (event.kind === 'line') {
    element.className = `particle line ${event.again ? 'failed' : ''}`;
    const ends = wire(geometry.spout, geometry.split[event.to]!);
    return move((t) => along(ends, t), FLIGHT.line);
  }
  element.textContent = event.word;
  if (event.kind === 'word') {
    element.className = `particle ${event.word === followed ? 'followed' : ''}`;
    element.style.setProperty('--color', colorAt(event.to));
    const ends = wire(geometry.split[event.from]!, geometry.count[event.to]!);
    return move((t) => along(ends, t), FLIGHT.word, event.wait);
  }
  element.className = 'particle failed';
  element.prepend('↻ ');
  const { left, top, height } = geometry.count[event.at]!;
  const loop = (t: number): Spot => ({
    x: left - 34 * (1 - Math.cos(2 * Math.PI * t)),
    y: top + height / 2 - 24 * Math.sin(2 * Math.PI * t),
  });
  move(loop, FLIGHT.word);
}
