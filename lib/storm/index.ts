export {
  activateTopology,
  deactivateTopology,
  killTopology,
  listTopologies,
  rebalanceTopology,
  topologyStatus,
  type KillOptions,
  type RebalanceOptions,
  type TopologySummary,
} from './manage.ts';
export type { NimbusOptions } from './nimbus/client.ts';
export type { ComponentStatus, ExecutorStatus, TopologyStatus } from './status.ts';
export { submitTopology, type Progress, type SubmitOptions } from './submit.ts';
