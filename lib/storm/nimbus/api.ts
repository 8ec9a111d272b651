// The part of Nimbus's Thrift service that rxstorm uses. Field ids are those of Storm 2.x.
import {
  binary,
  bool,
  i32,
  i64,
  list,
  map,
  string,
  struct,
  type Shape,
  type ValueOf,
} from './shapes.ts';

export const NOTHING = struct({});

const StreamId = struct({ component: [1, string], stream: [2, string] });
const Grouping = struct({}, { fields: [1, list(string)], all: [3, NOTHING] });
const Component = struct({
  object: [1, struct({ shell: [2, struct({ command: [1, string], script: [2, string] })] })],
  common: [
    2,
    struct({
      inputs: [1, map(StreamId, Grouping)],
      streams: [2, map(string, struct({ fields: [1, list(string)], direct: [2, bool] }))],
      executors: [3, i32],
      conf: [4, string],
    }),
  ],
});
export type Component = ValueOf<typeof Component>;

const StormTopology = struct({
  spouts: [1, map(string, Component)],
  bolts: [2, map(string, Component)],
  stateSpouts: [3, map(string, NOTHING)],
});
export type StormTopology = ValueOf<typeof StormTopology>;

const TopologySummary = struct({
  id: [1, string],
  name: [2, string],
  tasks: [3, i32],
  executors: [4, i32],
  workers: [5, i32],
  uptimeSeconds: [6, i32],
  status: [7, string],
});

const Cluster = struct({
  supervisors: [1, list(struct({ slots: [3, i32], usedSlots: [4, i32] }))],
  topologies: [3, list(TopologySummary)],
  nimbuses: [4, list(struct({ host: [1, string], port: [2, i32], isLeader: [4, bool] }))],
});

/** By time window, then by stream. */
const Counts = map(string, map(string, i64));
export type Counts = ValueOf<typeof Counts>;

const Stats = struct({
  emitted: [1, Counts],
  specific: [3, struct({}, { spout: [2, struct({ acked: [1, Counts], failed: [2, Counts] })] })],
});

const Executor = struct(
  {
    tasks: [1, struct({ first: [1, i32], last: [2, i32] })],
    component: [2, string],
    host: [3, string],
    port: [4, i32],
    uptimeSeconds: [5, i32],
  },
  { stats: [7, Stats] },
);

const TopologyInfo = struct({
  id: [1, string],
  name: [2, string],
  uptimeSeconds: [3, i32],
  executors: [4, list(Executor)],
  status: [5, string],
  errors: [6, map(string, list(struct({ text: [1, string], seconds: [2, i32] })))],
});

export type TopologyInfo = ValueOf<typeof TopologyInfo>;

/** One method of the service. `raises` has the error codes of its exceptions, from field 1 on. */
export interface Method<Args, Result> {
  readonly name: string;
  readonly args: Shape<Args>;
  readonly result: Shape<Result>;
  readonly raises: readonly Refusal[];
}

export type Refusal =
  | 'NOT_AUTHORIZED'
  | 'NO_SUCH_TOPOLOGY'
  | 'TOPOLOGY_EXISTS'
  | 'TOPOLOGY_REJECTED';

function method<Args, Result>(
  name: string,
  args: Shape<Args>,
  result: Shape<Result>,
  ...raises: Refusal[]
): Method<Args, Result> {
  return { name, args, result, raises: [...raises, 'NOT_AUTHORIZED'] };
}

const Named = struct({ name: [1, string] });

export const getClusterInfo = method('getClusterInfo', NOTHING, Cluster);
export const getTopologyInfo = method(
  'getTopologyInfoByName',
  Named,
  TopologyInfo,
  'NO_SUCH_TOPOLOGY',
);
export const activate = method('activate', Named, NOTHING, 'NO_SUCH_TOPOLOGY');
export const deactivate = method('deactivate', Named, NOTHING, 'NO_SUCH_TOPOLOGY');
export const beginFileUpload = method('beginFileUpload', NOTHING, string);
export const finishFileUpload = method('finishFileUpload', struct({ jar: [1, string] }), NOTHING);
export const uploadChunk = method(
  'uploadChunk',
  struct({ jar: [1, string], chunk: [2, binary] }),
  NOTHING,
);

export const submitTopology = method(
  'submitTopology',
  struct({ name: [1, string], jar: [2, string], conf: [3, string], topology: [4, StormTopology] }),
  NOTHING,
  'TOPOLOGY_EXISTS',
  'TOPOLOGY_REJECTED',
);

export const killTopology = method(
  'killTopologyWithOpts',
  struct({ name: [1, string], options: [2, struct({}, { waitSeconds: [1, i32] })] }),
  NOTHING,
  'NO_SUCH_TOPOLOGY',
);

const Rebalance = struct(
  {},
  { waitSeconds: [1, i32], workers: [2, i32], executors: [3, map(string, i32)] },
);

export const rebalance = method(
  'rebalance',
  struct({ name: [1, string], options: [2, Rebalance] }),
  NOTHING,
  'NO_SUCH_TOPOLOGY',
  'TOPOLOGY_REJECTED',
);
