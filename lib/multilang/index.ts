export type { ServeBoltOptions } from './child/bolt-server.ts';
export type { ServeSpoutOptions } from './child/spout-server.ts';
export type { ShellBoltOptions } from './host/bolt-host.ts';
export type { ShellOptions } from './host/options.ts';
export { serveBolt } from './serve-bolt.ts';
export { serveSpout } from './serve-spout.ts';
export { shellBolt } from './shell-bolt.ts';
export { shellSpout } from './shell-spout.ts';
