import type { Chunk, Reading } from './chunk.ts';
import { readFailed, verifyAll, type Input } from './inputs.ts';

export interface Delivery {
  readonly input: Input;
  /** Absent at the end of the input. */
  readonly chunk: Chunk | undefined;
}

/** Reads one chunk ahead of a task: in one input after another, or in all of them at once. */
export class Intake {
  private readonly waiting: Input[];
  private readonly ready: Delivery[] = [];
  private readonly reads = new Map<Input, Promise<void>>();
  private readonly reading: Reading;
  private readonly wake: () => void;
  private readonly fail: (error: unknown) => void;
  private starting: Promise<void> | undefined;

  constructor(
    inputs: readonly Input[],
    together: boolean,
    reading: Reading,
    { wake, fail }: { wake: () => void; fail: (error: unknown) => void },
  ) {
    this.waiting = inputs.toReversed();
    this.reading = reading;
    this.wake = wake;
    this.fail = fail;
    this.starting = verifyAll(inputs, reading).then(
      () => {
        this.starting = undefined;
        do this.openNext();
        while (together && this.waiting.length > 0);
        wake();
      },
      (error: unknown) => fail(readFailed(reading.component, error)),
    );
  }

  get exhausted(): boolean {
    return !this.starting && this.reads.size === 0 && this.ready.length === 0;
  }

  take(): Delivery | undefined {
    const delivery = this.ready.shift();
    if (delivery?.chunk) this.request(delivery.input);
    else if (delivery) this.openNext();
    return delivery;
  }

  /** Call after the abort. */
  async close(): Promise<void> {
    await this.starting;
    await Promise.all(this.reads.values());
    await Promise.all(this.ready.map(({ input }) => input.chunks.return(undefined)));
  }

  private openNext(): void {
    const input = this.waiting.pop();
    if (input && !this.reading.signal.aborted) this.request(input);
  }

  private request(input: Input): void {
    const read = input.chunks.next().then(
      (result) => {
        this.reads.delete(input);
        this.ready.push({ input, chunk: result.done ? undefined : result.value });
        this.wake();
      },
      (error: unknown) => this.fail(readFailed(this.reading.component, error, input.path)),
    );
    this.reads.set(input, read);
  }
}
