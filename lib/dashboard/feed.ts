import type { ServerResponse } from 'node:http';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { Subscription } from 'rxjs';
import { messageOf } from '../errors/show.ts';
import { isStormError, StormError } from '../errors/storm-error.ts';
import type { Metrics } from '../runtime/metrics.ts';
import type { Run } from '../runtime/run.ts';
import { isOver, Trend, type Reading, type Update } from './model/trend.ts';
import { toPrometheus } from './prometheus.ts';

export const MAX_PAGES = 32;

type Format = 'json' | 'prometheus' | 'update' | 'greeting';

/**
 * Follows a run's metrics for all clients. Each format of a sample is encoded once at most, and a
 * page that has not taken its last update misses the next, so a client costs a fixed amount.
 */
export class Feed {
  ended = false;
  private readonly run: Run;
  private readonly trend = new Trend();
  private readonly pages = new Set<ServerResponse>();
  private readonly encoded = new Map<Format, Buffer>();
  private readonly lifetime = new Subscription();
  private readonly ready: Promise<void>;
  private reading!: Reading;
  /** Resolves once the last reading of a failed run has its error, and is published. */
  private failing: Promise<void> | undefined;

  constructor(run: Run, onEnd: () => void) {
    this.run = run;
    this.ready = new Promise((resolve) => {
      const next = (metrics: Metrics): void => {
        const reading = this.trend.add(metrics);
        if (metrics.status === 'failed') {
          this.failing = failureOf(run).then((failure) => this.publish({ ...reading, failure }));
        } else {
          this.publish(reading);
        }
        resolve();
      };
      const complete = (): void => {
        this.ended = true;
        void this.dismiss();
        onEnd();
      };
      this.lifetime.add(run.metrics.subscribe({ next, complete }));
    });
  }

  async as(format: Format): Promise<Buffer> {
    await this.ready;
    await this.failing;
    return this.encode(format);
  }

  /** Streams one `Update` a line until the run ends. The first holds the history. */
  async watch(response: ServerResponse): Promise<void> {
    await this.ready;
    await this.failing;
    const { req: request } = response;
    if (request.socket.destroyed) return;
    if (this.pages.size >= MAX_PAGES) {
      throw new StormError('TOO_MANY_PAGES', `${MAX_PAGES} pages are open already. Close one.`);
    }
    response.setHeader('content-type', 'application/x-ndjson');
    // Keeps nginx from holding updates back.
    response.setHeader('x-accel-buffering', 'no');
    response.write(this.encode('greeting'));
    if (this.lifetime.closed || this.ended || request.method === 'HEAD') return void response.end();
    this.pages.add(response);
    // A response that waits behind another on its connection has no 'close' of its own.
    request.once('close', () => this.pages.delete(response));
  }

  /** Shows the effect of an action at once, ahead of the next sample. */
  refresh(): void {
    if (!this.reading || this.ended) return;
    const { status, plan } = this.run;
    this.publish({ ...this.reading, metrics: { ...this.reading.metrics, status, plan } });
  }

  close(): Promise<void> {
    this.lifetime.unsubscribe();
    return this.dismiss();
  }

  private publish(reading: Reading): void {
    this.reading = reading;
    this.encoded.clear();
    const last = isOver(reading.metrics.status);
    for (const page of this.pages) {
      if (last || !page.writableNeedDrain) page.write(this.encode('update'));
    }
  }

  private async dismiss(): Promise<void> {
    await this.failing;
    for (const page of this.pages) page.end();
    this.pages.clear();
  }

  private encode(format: Format): Buffer {
    const bytes = this.encoded.get(format) ?? Buffer.from(this.text(format));
    this.encoded.set(format, bytes);
    return bytes;
  }

  private text(format: Format): string {
    const { reading, trend } = this;
    if (format === 'prometheus') return toPrometheus(reading.metrics);
    if (format === 'json') return JSON.stringify(reading.metrics);
    const update: Update =
      format === 'greeting'
        ? { reading, points: trend.points, description: this.run.description }
        : { reading, points: trend.points.slice(-1) };
    return `${JSON.stringify(update)}\n`;
  }
}

/** Waits a turn, since to look at `done` sooner would hide a rejection that the app has not handled. */
async function failureOf(run: Run): Promise<Reading['failure']> {
  await nextTurn();
  return run.done.then(
    () => undefined,
    (error: unknown) => ({
      message: messageOf(error),
      code: isStormError(error) ? error.code : undefined,
    }),
  );
}
