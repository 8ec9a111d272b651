export { attachDashboard, type Dashboard, type DashboardOptions } from './attach.ts';
export { toPrometheus } from './prometheus.ts';
