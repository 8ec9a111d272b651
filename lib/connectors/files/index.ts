export { appendJsonLines, type AppendOptions } from './append-json-lines.ts';
export { jsonLines, lines, type JsonLinesOptions, type LinesOptions, type Path } from './lines.ts';
