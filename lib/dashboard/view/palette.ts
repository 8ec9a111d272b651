/** Mid tones, which read on light and dark alike. */
const COLORS = [
  '#3b82f6',
  '#10b981',
  '#eab308',
  '#ec4899',
  '#8b5cf6',
  '#06b6d4',
  '#f97316',
  '#84cc16',
];

export function colorAt(index: number): string {
  return COLORS[index % COLORS.length]!;
}
