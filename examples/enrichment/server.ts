import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';

export interface Customer {
  readonly name: string;
  readonly tier: 'gold' | 'plain';
}

const CUSTOMERS = 40;

/**
 * A customer service on loopback that has every usual fault. The first request for a customer may
 * get a 503, a broken connection or no answer at all, and customers past 40 do not exist.
 */
export async function startServer(): Promise<{ url: string; close(): void }> {
  const seen = new Set<number>();
  const server = createServer((request, response) => {
    const id = Number(request.url!.split('/').at(-1));
    const first = !seen.has(id);
    seen.add(id);
    if (!(id >= 1 && id <= CUSTOMERS)) response.writeHead(404).end();
    else if (first && id % 3 === 0) response.writeHead(503).end();
    else if (first && id % 7 === 0) response.destroy();
    else if (!first || id !== 20) {
      const customer: Customer = { name: `customer ${id}`, tier: id % 10 ? 'plain' : 'gold' };
      response.end(JSON.stringify(customer));
    }
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    close: () => server.close().closeAllConnections(),
  };
}
