export { allGrouping } from './operators/all-grouping.ts';
export { customGrouping } from './operators/custom-grouping.ts';
export { directGrouping } from './operators/direct-grouping.ts';
export { fieldsGrouping } from './operators/fields-grouping.ts';
export { globalGrouping } from './operators/global-grouping.ts';
export { localOrShuffleGrouping } from './operators/local-or-shuffle-grouping.ts';
export { noneGrouping } from './operators/none-grouping.ts';
export { partialKeyGrouping } from './operators/partial-key-grouping.ts';
export { shuffleGrouping } from './operators/shuffle-grouping.ts';
export type { Choice, Grouping, Targets } from './lib/grouping/grouping.ts';
export type { Strategy } from './lib/grouping/strategies.ts';
export type { Pipeline } from './lib/grouping/task-input.ts';
export { hashKey } from './lib/key/hash.ts';
export type { KeySelector } from './lib/key/selector.ts';

export { ack } from './operators/ack.ts';
export { batch, type BatchOptions } from './operators/batch.ts';
export { execute, type ExecuteOptions } from './operators/execute.ts';
export { perKey, type PerKeyOptions } from './operators/per-key.ts';
export { perTask, type PerTaskOptions } from './operators/per-task.ts';
export { perTuple } from './operators/per-tuple.ts';
export { replay } from './operators/replay.ts';
export { spout } from './operators/spout.ts';
export { stateful, type StatefulOptions } from './operators/stateful.ts';
export type { CallContext } from './lib/bolt/call-context.ts';
export { StormError } from './lib/errors/storm-error.ts';
export type { SpoutSource } from './lib/spout/readers.ts';
export {
  END,
  SOURCE,
  UNREADABLE,
  WAIT,
  type Feed,
  type Reader,
  type Source,
} from './lib/spout/source.ts';
export type { SpoutOptions } from './lib/spout/spout.ts';
export type { Bolt } from './lib/tuple/bolt.ts';
export type { DeadLetter, ReplayOptions } from './lib/tuple/policy.ts';
export type { Logger, TaskContext } from './lib/tuple/task.ts';
export { isTick, type Tick } from './lib/tuple/tick.ts';
export { Tuple } from './lib/tuple/tuple.ts';

export { isTopology, Topology } from './lib/topology/topology.ts';
export { isStreamed, toStream, type Streamed } from './lib/tuple/stream.ts';
export type {
  BoltOptions,
  InputOptions,
  TopologyConfig,
  TopologySpoutOptions,
} from './lib/graph/config.ts';
export type { Description } from './lib/graph/description.ts';
export type { BoltInput, Handle, InputHandle, Stream } from './lib/graph/handle.ts';
export type { Parallelism, Plan } from './lib/graph/plan.ts';
export type { ComponentMetrics, Metrics, RunStatus, TaskMetrics } from './lib/runtime/metrics.ts';
export type { Output, Run, RunOptions } from './lib/runtime/run.ts';
export type { Store, StoreRecord } from './lib/runtime/store.ts';

export { countWindow, type CountWindowOptions } from './operators/count-window.ts';
export { join, type JoinOptions } from './operators/join.ts';
export { sessionWindow, type SessionWindowOptions } from './operators/session-window.ts';
export { slidingWindow, type SlidingWindowOptions } from './operators/sliding-window.ts';
export { tumblingWindow, type TumblingWindowOptions } from './operators/tumbling-window.ts';
export type { CountResult, CountWindow } from './lib/time/count-bolt.ts';
export type { JoinResult } from './lib/time/join.ts';
export type { Timestamp } from './lib/time/timestamp.ts';
export type { TimeWindow, WindowResult } from './lib/time/windowing.ts';
