import { AsyncSubject, defer, EMPTY, type Observable } from 'rxjs';
import { directCaller, type Args, type Caller } from '../runtime/cluster.ts';
import { fromPortable, toPortableOrText } from '../runtime/portable.ts';
import type { Port } from './platform.ts';

type Message =
  | { readonly id: number; readonly method: string; readonly args: unknown[] }
  | { readonly id: number; readonly result: unknown }
  | { readonly id: number; readonly error: unknown };

/** A call that wants no answer. */
const NO_ID = 0;

/** Calls in both directions over one port: each side serves its own methods and calls the other's. */
export class Rpc<Theirs> {
  private readonly port: Port;
  private own!: (method: string, ...args: unknown[]) => Observable<unknown>;
  private readonly waiting = new Map<number, AsyncSubject<never>>();
  private nextId = NO_ID + 1;
  private closed = false;

  constructor(port: Port, own: object) {
    this.port = port;
    this.serve(own);
    port.onmessage = ({ data }) => this.receive(data);
  }

  /** Answers the other side's calls with the methods of `own`, from now on. */
  serve(own: object): void {
    this.own = directCaller(own) as Rpc<Theirs>['own'];
  }

  /** A call completes without an answer if the other side is gone. */
  readonly call: Caller<Theirs> = (method, ...args) =>
    defer(() => {
      if (this.closed) return EMPTY;
      const id = this.nextId++;
      const answer = new AsyncSubject<never>();
      this.port.postMessage({ id, method, args });
      this.waiting.set(id, answer);
      return answer;
    });

  /** Sends a call and forgets it. The ports among `transfer` go with it. */
  tell<M extends keyof Theirs>(
    method: M,
    args: Args<Theirs, M>,
    transfer: readonly Port[] = [],
  ): void {
    if (this.closed) for (const port of transfer) port.close();
    else this.port.postMessage({ id: NO_ID, method, args }, transfer as never[]);
  }

  close(): void {
    this.closed = true;
    this.port.onmessage = null;
    this.port.close();
    for (const answer of this.waiting.values()) answer.complete();
    this.waiting.clear();
  }

  private receive(message: Message): void {
    const { id } = message;
    if ('method' in message) {
      const reply = (answer: object): void => {
        if (id !== NO_ID && !this.closed) this.port.postMessage({ id, ...answer });
      };
      this.own(message.method, ...message.args).subscribe({
        next: (result) => reply({ result }),
        error: (error: unknown) => {
          if (id === NO_ID) throw error;
          reply({ error: toPortableOrText(error) });
        },
      });
      return;
    }
    const answer = this.waiting.get(id)!;
    this.waiting.delete(id);
    if ('error' in message) return answer.error(fromPortable(message.error));
    answer.next(message.result as never);
    answer.complete();
  }
}
