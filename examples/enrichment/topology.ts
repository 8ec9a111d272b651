import { execute, StormError, Topology } from 'rxstorm';
import type { Customer } from './server.ts';

export interface Order {
  readonly id: number;
  readonly customerId: number;
}

const ORDERS: Order[] = Array.from({ length: 100 }, (_, id) => ({ id, customerId: 1 + (id % 42) }));

/** Adds its customer to each order, from the service at `url`. */
export default function enrichment({ url }: { url: string }): Topology {
  const topology = new Topology('enrichment', { retries: 4, backoff: 50, timeout: 1000 });

  async function enrich(order: Order, { signal }: { signal: AbortSignal }): Promise<object[]> {
    // The signal aborts the request when the attempt times out.
    const response = await fetch(`${url}/customers/${order.customerId}`, { signal });
    if (response.ok) return [{ ...order, customer: (await response.json()) as Customer }];
    await response.body?.cancel();
    // Asking again cannot cure a 404, so it becomes a dead letter at once.
    throw new StormError('LOOKUP_FAILED', `the service answered ${response.status}.`, {
      permanent: response.status === 404,
    });
  }

  // One customer's orders stay in order through retries, while other customers' go ahead.
  const orders = topology.spout('orders', ORDERS);
  topology.bolt(
    'enrich',
    orders.fieldsGrouping('customerId'),
    execute(enrich, { concurrency: 8 }),
    {
      executors: 2,
    },
  );
  return topology;
}
