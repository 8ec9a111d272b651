export { checkGrouping, type GroupingGuarantees } from './check-grouping.ts';
export { injectFaults, type Faults } from './faults.ts';
export { memoryStore } from './memory-store.ts';
export { simulate, type Emission, type SimulateOptions, type Simulation } from './simulate.ts';
export { skewedKeys, type SkewOptions } from './skewed-keys.ts';
export { timeline } from './timeline.ts';
export { inVirtualTime, type VirtualTime, type VirtualTimeOptions } from './virtual-time.ts';
