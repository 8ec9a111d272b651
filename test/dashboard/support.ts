import { request } from 'node:http';
import { text } from 'node:stream/consumers';
import { Subject } from 'rxjs';
import { execute, stateful, Topology } from 'rxstorm';
import { attachDashboard } from 'rxstorm/dashboard';
import { onTestFinished } from 'vitest';

export const TOKEN = 'a-token+of/sixteen#chars';
export const PATIENT = { timeout: 45_000, interval: 20 };

/** Word count over the lines that are sent to `lines`. The word "bad" always fails. */
export function wordCount(name = 'word-count') {
  const topology = new Topology(name, { workers: 2, retries: 1, backoff: 0, deadLetter() {} });
  const input = topology.input<string>('lines');
  const words = topology.bolt(
    'split',
    input.shuffleGrouping(),
    execute((line) => line.split(' ').map((word) => ({ word }))),
    { executors: 2 },
  );
  const update = (count, { word }) => {
    if (word.startsWith('bad')) throw new Error(`no ${word}`);
    return count + 1;
  };
  topology.bolt('count', words.fieldsGrouping('word'), stateful({ initial: 0, update }), {
    executors: 2,
    tasks: 4,
  });
  const lines = new Subject<string>();
  return { lines, run: topology.run({ inputs: input.feed(lines), metricsInterval: 50 }) };
}

/** Attaches a dashboard, and ends it and the run with the test. */
export async function serve(run, options?) {
  const dashboard = await attachDashboard(run, options);
  onTestFinished(async () => {
    await Promise.all([run.kill(), dashboard.close()]);
  });
  /** Unlike `fetch`, this sends any header that it is given. */
  const ask = (route, headers = {}, body?) =>
    new Promise<{ status; headers; body }>((resolve, reject) => {
      const [method, path] = route.split(' ');
      request(new URL(path, dashboard.url), { method, headers, agent: false }, async (response) =>
        resolve({
          status: response.statusCode,
          headers: response.headers,
          body: await text(response),
        }),
      )
        .on('error', reject)
        .end(body);
    });
  const metrics = async () => JSON.parse((await ask('GET /api/metrics')).body);
  return { ...dashboard, port: Number(new URL(dashboard.url).port), ask, metrics };
}
